package breaking

import (
	"slices"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A fingerprintCheck compares the types that must_match reaches in two versions of a message. It looks
// for changes that give the same body another fingerprint, so that a duplicate looks like a conflict.
type fingerprintCheck struct {
	reporter *reporter
	checked  map[[2]*spec.Named]bool // the pairs of an old and a new struct that have been compared

	optionalFields int // how many optional fields the two versions have between them
	changedFields  int // how many of the optional fields only one version has
}

func compareMustMatch(r *reporter, oldChannel, nowChannel *channel) {
	old, now := oldChannel.message, nowChannel.message
	if oldChannel.queue.Consumer == nil {
		return // No claims have been stored.
	}
	if !slices.Equal(spec.PathStrings(old.MustMatch), spec.PathStrings(now.MustMatch)) {
		return // The runtime does not compare fingerprints that were made of other fields.
	}

	c := fingerprintCheck{reporter: r, checked: map[[2]*spec.Named]bool{}}
	for i, path := range now.MustMatch {
		c.checkField(now.Name+"."+path.String(), old.MustMatch[i].Last(), path.Last())
	}
	if !searchCovers(c.optionalFields, c.changedFields) {
		r.warnf(mustMatchManyFields, now.Name, now.Pos,
			"%d of the %d optional fields under the must_match of %s are new or gone, which may be too many to match "+
				"a duplicate with a claim that qgen's first release stored; change fewer at a time, or expect "+
				"dead letters with the reason conflict", c.changedFields, c.optionalFields, now.Name)
	}
}

// searchCovers reports whether the runtime is sure to find which of n optional fields have changed.
// The runtime tries subsets of the fields, the smallest first, and 4,096 at most. Half of those tries
// are left for other differences.
func searchCovers(n, changed int) bool {
	const limit = 2048
	total := 0
	subsets := 1
	for size := 1; size <= changed && total <= limit; size++ {
		subsets = subsets * (n - size + 1) / size // n choose size
		total += subsets
	}
	return total <= limit
}

func (c *fingerprintCheck) checkField(subject string, old, now *spec.Field) {
	if !c.keepsFingerprint(old, now) {
		c.reporter.errorf(mustMatchChanged, subject, now.Pos,
			"%s is compared by must_match, and goes from %s to %s, which spells some values otherwise",
			subject, old.Type, now.Type)
	}
}

// keepsFingerprint reports whether each value that fits both fields has the same canonical form under
// both. The fields of structs get findings of their own.
func (c *fingerprintCheck) keepsFingerprint(old, now *spec.Field) bool {
	from, to := old.Type.Kind, now.Type.Kind
	switch {
	case from == spec.Struct && to == spec.Struct:
		c.checkStruct(old.Type.Named, now.Type.Named)
		return true
	case from == to && old.Type.Item != nil:
		return c.keepsFingerprint(old.Item(), now.Item())
	case from == to:
		return true
	case from == spec.Float64 && isExactAsFloat(now), to == spec.Float64 && isExactAsFloat(old):
		return true
	case from != spec.JSON && to != spec.JSON && jsonTypeOf(from) != jsonTypeOf(to):
		return true // No value fits both.
	}
	return keepsSpelling(old.Type) && keepsSpelling(now.Type)
}

func (c *fingerprintCheck) checkStruct(old, now *spec.Named) {
	pair := [2]*spec.Named{old, now}
	if c.checked[pair] {
		return
	}
	c.checked[pair] = true

	unmatched := fieldsByName(old)
	for _, f := range now.Fields {
		before := unmatched[f.Name]
		delete(unmatched, f.Name)
		if before == nil {
			c.checkAddedOrRemoved(now, f, f.Pos, "new")
			continue
		}
		if f.Optional {
			c.optionalFields++
		}
		c.checkField(now.Name+"."+f.Name, before, f)
	}
	for _, f := range unmatched {
		c.checkAddedOrRemoved(now, f, now.Pos, "gone")
	}
}

// checkAddedOrRemoved takes a field that only one version of the struct t has. The change is "new" or "gone".
func (c *fingerprintCheck) checkAddedOrRemoved(t *spec.Named, f *spec.Field, at spec.Pos, change string) {
	if f.Optional {
		c.optionalFields++
		c.changedFields++
		return
	}
	subject := t.Name + "." + f.Name
	broken := mustMatchChanged.withAdvice("deploy it as optional in between, or accept this if no duplicate can arrive")
	c.reporter.errorf(broken, subject, at,
		"the required field %s is compared by must_match, and is %s", subject, change)
}

// keepsSpelling reports whether a fingerprint holds each value of t as the body has it.
func keepsSpelling(t *spec.Type) bool {
	switch t.Kind {
	case spec.List, spec.Map:
		return keepsSpelling(t.Item)
	case spec.UUID, spec.Timestamp, spec.Decimal, spec.Bytes, spec.Float64, spec.Struct:
		return false
	}
	return true
}

// isExactAsFloat reports whether f is an integer that a float64 never rounds.
func isExactAsFloat(f *spec.Field) bool {
	isExact := func(bound string) bool {
		n, err := strconv.ParseInt(bound, 10, 64)
		return err == nil && -1<<53 <= n && n <= 1<<53
	}
	least, greatest := f.Bounds()
	return f.Type.Kind.IsInteger() && isExact(least) && isExact(greatest)
}
