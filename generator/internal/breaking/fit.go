package breaking

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A fit checks in one direction that whatever a writer's spec allows, a reader's accepts.
type fit struct {
	*comparison
	rule string
	seen map[visit]bool
}

type visit struct {
	writer, reader *spec.Named
	tagged         string
}

func (c *comparison) newFit(rule string) *fit { return &fit{c, rule, map[visit]bool{}} }

// object compares two structs. The writer also writes the member called discriminator.
func (f *fit) object(writer, reader *spec.Named, discriminator string) {
	if f.seen[visit{writer, reader, discriminator}] {
		return
	}
	f.seen[visit{writer, reader, discriminator}] = true
	written := map[string]*spec.Field{}
	for _, w := range writer.Fields {
		written[w.Name] = w
	}
	for _, r := range reader.Fields {
		w := written[r.Name]
		// Findings point into the new spec, which is the reader's or the writer's.
		in, at, words := reader, r.Pos, [2]string{"is new and required", "is now required"}
		if f.rule == newRefused {
			if in, at, words = writer, writer.Pos, [2]string{"was required and is gone", "is no longer required"}; w != nil {
				at = w.Pos
			}
		}
		subject := in.Name + "." + r.Name
		switch {
		case discriminator != "" && r.Name == discriminator:
		case w == nil && !r.Optional:
			way := map[string]string{oldRefused: "add it as optional, and require it once every producer sends it"}[f.rule]
			f.report(f.rule, subject, at, way, "%s %s", subject, words[0])
		case w == nil:
		case w.Optional && !r.Optional:
			f.report(f.rule, subject, at, "", "%s %s", subject, words[1])
		default:
			if problem := f.value(w, r); problem != "" {
				f.report(f.rule, subject, at, "", "%s %s", subject, problem)
			}
		}
	}
}

// change words a difference from the old spec to the new, whichever of them writes.
func (f *fit) change(what string, writer, reader any) string {
	if f.rule == newRefused {
		writer, reader = reader, writer
	}
	return fmt.Sprintf("goes from %s%v to %v", what, writer, reader)
}

var ranges = map[spec.Kind][2]string{
	spec.Int32: {"-2147483648", "2147483647"}, spec.Int64: {"-9223372036854775808", "9223372036854775807"},
}

// value returns how a value of w can fail to be one of r, or "".
func (f *fit) value(w, r *spec.Field) string {
	from, to := w.Type.Kind, r.Type.Kind
	_, integer := ranges[from]
	textual := slices.Contains([]spec.Kind{spec.String, spec.Enum, spec.UUID, spec.Date, spec.Timestamp, spec.Decimal, spec.Bytes}, from)
	anyText := to == spec.Enum && r.Type.Named.Open || to == spec.String && r.Pattern == "" && *cmp.Or(r.MinLength, new(0)) == 0 && r.MaxLength == nil
	switch {
	case to == spec.JSON || textual && anyText:
		return ""
	case from == spec.Enum && !w.Type.Named.Open && (to == spec.Enum || to == spec.String):
		for _, v := range w.Type.Named.Enum {
			if !r.Accepts(v.Name) {
				return fmt.Sprintf(map[string]string{oldRefused: "can no longer be %q", newRefused: "can now be %q"}[f.rule], v.Name)
			}
		}
		return ""
	case from == spec.Enum && to == spec.Enum:
		return f.change("", "an open enum", "a closed one")
	case from != to && (!integer || to != spec.Int32 && to != spec.Int64 && to != spec.Float64):
		return f.change("", w.Type, r.Type)
	case from == spec.Struct:
		f.object(w.Type.Named, r.Type.Named, "")
	case w.Type.Item != nil:
		if problem := f.value(&spec.Field{Type: w.Type.Item}, &spec.Field{Type: r.Type.Item}); problem != "" {
			return "has an item that " + problem
		}
	}
	if r.Pattern != "" && r.Pattern != w.Pattern {
		return f.change("the pattern ", fmt.Sprintf("%q", w.Pattern), fmt.Sprintf("%q", r.Pattern))
	}
	length := func(n *int, unset string) string {
		if n == nil {
			return unset
		}
		return fmt.Sprint(*n)
	}
	return cmp.Or(
		f.bound("min ", cmp.Or(w.Min, ranges[from][0]), cmp.Or(r.Min, ranges[to][0]), -1),
		f.bound("max ", cmp.Or(w.Max, ranges[from][1]), cmp.Or(r.Max, ranges[to][1]), 1),
		f.bound("min_length ", length(w.MinLength, "0"), length(r.MinLength, "0"), -1),
		f.bound("max_length ", length(w.MaxLength, ""), length(r.MaxLength, ""), 1),
	)
}

// bound reports a writer's bound that lies beyond the reader's, on the side with the given sign.
func (f *fit) bound(what, writer, reader string, side int) string {
	w, bounded := new(big.Rat).SetString(writer)
	if r, limited := new(big.Rat).SetString(reader); !limited || bounded && w.Cmp(r) != side {
		return ""
	}
	return f.change(what, cmp.Or(writer, "none"), reader)
}
