// Package payload checks bodies against a spec without generated code. It builds the same calls
// into package wire that the generated code makes, so the two share every rule.
package payload

import (
	"slices"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/wire"
)

// Check returns the name and the identity of the message in body, or a [*wire.Error].
func Check(q *spec.Queue, body []byte, id string) (message string, _ wire.Identity, _ error) {
	parsed, err := q.Wire().Parse(body)
	if err != nil {
		return "", wire.Identity{}, err
	}
	i := slices.IndexFunc(q.Routes, func(r *spec.Route) bool { return r.Tags == nil || slices.Contains(r.Tags, parsed.Tag) })
	if i < 0 {
		return "", wire.Identity{}, parsed.UnknownTag()
	}
	m := q.Routes[i].Message
	w := wire.Message[record]{
		Name: m.Name, Fields: fields(m.Named),
		Key: spec.WirePaths(m.Key), KeyFormat: m.KeyFormat, MustMatch: spec.WirePaths(m.MustMatch),
	}
	_, identity, err := w.Decode(parsed, id)
	return m.Name, identity, err
}

// A record stands in for a struct, with a value for each field.
type record []*any

func fields(t *spec.Named) wire.Fields[record] {
	return func(r *record, c *wire.Codec) {
		if *r == nil {
			*r = make(record, len(t.Fields))
		}
		for i, f := range t.Fields {
			if f.Optional {
				wire.Optional(c, f.Name, &(*r)[i], typeOf(f.Type, f))
				continue
			}
			if (*r)[i] == nil {
				(*r)[i] = new(any)
			}
			wire.Required(c, f.Name, (*r)[i], typeOf(f.Type, f))
		}
	}
}

// boxed keeps the values of a type in an any.
type boxed[T any] struct{ inner wire.Type[T] }

func box[T any](t wire.Type[T]) wire.Type[any] { return boxed[T]{t} }

func (b boxed[T]) Code(c *wire.Codec, v *any) {
	value, _ := (*v).(T)
	b.inner.Code(c, &value)
	*v = value
}

// typeOf returns t, with the rules of f.
func typeOf(t *spec.Type, f *spec.Field) wire.Type[any] {
	switch t.Kind {
	case spec.String:
		return box(withLengths(wire.String().Pattern(f.Pattern), f))
	case spec.Bool:
		return box(wire.Bool())
	case spec.Int32:
		return box(withBounds(wire.Int32(), f, func(s string) int32 { return int32(integer(s)) }))
	case spec.Int64:
		return box(withBounds(wire.Int64(), f, integer))
	case spec.Float64:
		return box(withBounds(wire.Float64(), f, float))
	case spec.Decimal:
		return box(wire.Decimal[string]().Min(f.Min).Max(f.Max))
	case spec.UUID:
		return box(wire.UUID())
	case spec.Timestamp:
		return box(wire.Timestamp())
	case spec.Date:
		return box(wire.Date[string]())
	case spec.Bytes:
		return box(withLengths(wire.Bytes(), f))
	case spec.List:
		return box(withLengths(wire.List(typeOf(t.Item, &spec.Field{})), f))
	case spec.Map:
		return box(withLengths(wire.Map(typeOf(t.Item, &spec.Field{})), f))
	case spec.Enum:
		return box(wire.Enum(func(value string) bool {
			return t.Named.Open || slices.ContainsFunc(t.Named.Enum, func(v spec.Decl) bool { return v.Name == value })
		}))
	case spec.Struct:
		return box(fields(t.Named))
	}
	return box(wire.JSON())
}

func withLengths[T interface {
	MinLength(int) T
	MaxLength(int) T
}](t T, f *spec.Field) T {
	if f.MinLength != nil {
		t = t.MinLength(*f.MinLength)
	}
	if f.MaxLength != nil {
		t = t.MaxLength(*f.MaxLength)
	}
	return t
}

func withBounds[T int32 | int64 | float64](t wire.Number[T], f *spec.Field, parse func(string) T) wire.Number[T] {
	if f.Min != "" {
		t = t.Min(parse(f.Min))
	}
	if f.Max != "" {
		t = t.Max(parse(f.Max))
	}
	return t
}

func integer(bound string) int64 {
	n, _ := strconv.ParseInt(bound, 10, 64) // the loader wrote it
	return n
}

func float(bound string) float64 {
	n, _ := strconv.ParseFloat(bound, 64) // the loader wrote it
	return n
}
