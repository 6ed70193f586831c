package breaking

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A matchWalk compares the types that must_match reaches in two versions of a message, for changes
// that give one and the same body another fingerprint.
type matchWalk struct {
	*comparison
	seen map[[2]*spec.Named]bool

	optional int // how many optional fields either version has
	changed  int // how many of those the other version lacks
}

func (c *comparison) mustMatch(p pair) {
	old, now := p.old.m, p.now.m
	samePath := func(a, b spec.Path) bool { return a.String() == b.String() }
	if p.old.q.Consumer == nil || !slices.EqualFunc(old.MustMatch, now.MustMatch, samePath) {
		return // fingerprints of other fields are not compared
	}
	w := matchWalk{comparison: c, seen: map[[2]*spec.Named]bool{}}
	for i, path := range now.MustMatch {
		w.field(now.Name+"."+path.String(), old.MustMatch[i].Last(), path.Last())
	}
	if !searchCovers(w.optional, w.changed) {
		c.warn(matchSearch, now.Name, now.Pos,
			"%d of the %d optional fields under the must_match of %s are new or gone, which may be too many to match "+
				"a duplicate with a claim that qgen's first release stored; change fewer at a time, or expect "+
				"dead letters with the reason conflict", w.changed, w.optional, now.Name)
	}
}

// searchCovers reports whether the runtime is sure to find which of n optional fields have changed.
// It tries the smallest sets first, and 4,096 at most. Half of those are left for other differences.
func searchCovers(n, changed int) bool {
	const limit = 2048
	total := 0
	for size, sets := 1, 1; size <= changed && total <= limit; size++ {
		sets = sets * (n - size + 1) / size
		total += sets
	}
	return total <= limit
}

func (w *matchWalk) field(subject string, old, now *spec.Field) {
	if !w.sameHash(old, now) {
		w.report(matchChanged, subject, now.Pos, "",
			"%s is compared by must_match, and goes from %s to %s, which spells some values otherwise",
			subject, old.Type, now.Type)
	}
}

// sameHash reports whether a value that fits both fields has one canonical form. The fields of
// structs have findings of their own.
func (w *matchWalk) sameHash(old, now *spec.Field) bool {
	a, b := old.Type, now.Type
	switch {
	case a.Kind == spec.Struct && b.Kind == spec.Struct:
		w.object(a.Named, b.Named)
		return true
	case a.Kind == b.Kind && a.Item != nil:
		return w.sameHash(&spec.Field{Type: a.Item}, &spec.Field{Type: b.Item})
	case a.Kind == b.Kind:
		return true
	case a.Kind == spec.Float64 && exactAsFloat(now), b.Kind == spec.Float64 && exactAsFloat(old):
		return true
	case a.Kind != spec.JSON && b.Kind != spec.JSON && jsonKind(a) != jsonKind(b):
		return true // no value fits both
	}
	return keepsSpelling(a) && keepsSpelling(b)
}

func (w *matchWalk) object(old, now *spec.Named) {
	if w.seen[[2]*spec.Named{old, now}] {
		return
	}
	w.seen[[2]*spec.Named{old, now}] = true
	gone := map[string]*spec.Field{}
	for _, f := range old.Fields {
		gone[f.Name] = f
	}
	for _, f := range now.Fields {
		before := gone[f.Name]
		delete(gone, f.Name)
		if before == nil {
			w.onlyInOne(now, f, f.Pos, "new")
			continue
		}
		if f.Optional {
			w.optional++
		}
		w.field(now.Name+"."+f.Name, before, f)
	}
	for _, f := range gone {
		w.onlyInOne(now, f, now.Pos, "gone")
	}
}

func (w *matchWalk) onlyInOne(in *spec.Named, f *spec.Field, at spec.Pos, how string) {
	if f.Optional {
		w.optional++
		w.changed++
		return
	}
	subject := in.Name + "." + f.Name
	w.report(matchChanged, subject, at, "deploy it as optional in between, or accept this if no duplicate can arrive",
		"the required field %s is compared by must_match, and is %s", subject, how)
}

// keepsSpelling reports whether a fingerprint holds each value of t as the body has it.
func keepsSpelling(t *spec.Type) bool {
	if t.Item != nil {
		return keepsSpelling(t.Item)
	}
	canonical := []spec.Kind{spec.UUID, spec.Timestamp, spec.Decimal, spec.Bytes, spec.Float64, spec.Struct}
	return !slices.Contains(canonical, t.Kind)
}

// exactAsFloat reports whether f is an integer that a float64 never rounds.
func exactAsFloat(f *spec.Field) bool {
	limits, integer := ranges[f.Type.Kind]
	exact := func(bound string) bool {
		n, err := strconv.ParseInt(bound, 10, 64)
		return err == nil && -1<<53 <= n && n <= 1<<53
	}
	return integer && exact(cmp.Or(f.Min, limits[0])) && exact(cmp.Or(f.Max, limits[1]))
}

// jsonKind names what a value of t is in JSON.
func jsonKind(t *spec.Type) string {
	switch t.Kind {
	case spec.Int32, spec.Int64, spec.Float64:
		return "number"
	case spec.Struct, spec.Map:
		return "object"
	case spec.Bool, spec.List:
		return string(t.Kind)
	}
	return "string"
}
