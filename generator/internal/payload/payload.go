// Package payload checks bodies against a spec without generated code. It builds the same calls
// into package wire that the generated code makes, so the two share every rule.
package payload

import (
	"slices"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/wire"
)

// PlaceholderID stands for the broker's message id in the key $id, where there is no broker.
const PlaceholderID = "ID"

// Check returns the name and the identity of the message in body, or a [*wire.Error].
// The id is the broker's message id, for the key $id.
func Check(q *spec.Queue, body []byte, id string) (message string, identity wire.Identity, err error) {
	queue := WireQueue(q)
	parsed, err := queue.Parse(body)
	if err != nil {
		return "", wire.Identity{}, err
	}
	hasTag := func(r *spec.Route) bool { return slices.Contains(r.AllTags(), parsed.Tag) }
	i := slices.IndexFunc(q.Routes, hasTag)
	if i < 0 {
		return "", wire.Identity{}, parsed.UnknownTag()
	}

	m := q.Routes[i].Message
	_, identity, err = wireMessage(m).Decode(parsed, id)
	if err == nil && queue.Order != nil {
		_, err = queue.OrderKey(body)
	}
	return m.Name, identity, err
}

func wireMessage(m *spec.Message) *wire.Message[record] {
	return &wire.Message[record]{
		Name:      m.Name,
		Fields:    bindFields(m.Fields),
		Key:       wirePaths(m.Key),
		KeyFormat: m.KeyFormat,
		MustMatch: wirePaths(m.MustMatch),
	}
}

// WireQueue returns the queue as generated code describes it to the runtime.
func WireQueue(q *spec.Queue) *wire.Queue {
	queue := &wire.Queue{
		Name:           q.Name,
		Retention:      q.Retention,
		MaxMessageSize: q.MaxMessageSize,
		KeyedByID:      q.KeyedByID(),
		Discriminator:  q.Discriminator,
		Tags:           wireTags(q.Routes),
	}
	if q.Cancellable {
		queue.Cancellable = true
		for _, r := range q.Routes {
			queue.Messages = append(queue.Messages, wireMessage(r.Message))
		}
	}
	if len(q.OrderBy) > 0 {
		queue.Order = &wire.Order{By: wireScalars(q.OrderBy)}
	}
	if c := q.Consumer; c != nil && c.NewestWins != nil {
		queue.NewestWins = &wire.NewestWins{By: wireScalars(c.NewestWins.By), Version: c.NewestWins.Version.Names()}
	}
	return queue
}

func wireTags(routes []*spec.Route) map[string][]string {
	tags := map[string][]string{}
	for _, r := range routes {
		tags[r.Message.Name] = r.Tags
	}
	return tags
}

func wireScalars(paths []spec.Path) []wire.Scalar {
	var scalars []wire.Scalar
	for _, path := range paths {
		scalars = append(scalars, wire.ScalarAt[any](typeOf(&spec.Field{Type: path.ScalarType()}), path.Names()...))
	}
	return scalars
}

func wirePaths(paths []spec.Path) []wire.Path {
	converted := make([]wire.Path, len(paths))
	for i, path := range paths {
		converted[i] = path.Names()
	}
	return converted
}

// A record stands in for a generated struct, with a value for each field.
type record []*any

// bindFields returns the counterpart of a generated struct's method "fields".
func bindFields(fields []*spec.Field) wire.Fields[record] {
	return func(r *record, c *wire.Codec) {
		if *r == nil {
			*r = make(record, len(fields))
		}
		for i, f := range fields {
			if f.Optional {
				wire.Optional(c, f.Name, &(*r)[i], typeOf(f))
				continue
			}
			if (*r)[i] == nil {
				(*r)[i] = new(any)
			}
			wire.Required(c, f.Name, (*r)[i], typeOf(f))
		}
	}
}

// boxed adapts a wire.Type, so that a record can keep its values as any.
type boxed[T any] struct{ inner wire.Type[T] }

func box[T any](t wire.Type[T]) wire.Type[any] { return boxed[T]{t} }

func (b boxed[T]) Code(c *wire.Codec, v *any) {
	value, _ := (*v).(T)
	b.inner.Code(c, &value)
	*v = value
}

// typeOf returns the type of a field, with its rules.
func typeOf(f *spec.Field) wire.Type[any] {
	switch f.Type.Kind {
	case spec.String:
		return box(withLengths(wire.String().Pattern(f.Pattern), f))
	case spec.Bool:
		return box(wire.Bool())
	case spec.Int32:
		return box(withBounds(wire.Int32(), f, parseInt[int32]))
	case spec.Int64:
		return box(withBounds(wire.Int64(), f, parseInt[int64]))
	case spec.Float64:
		return box(withBounds(wire.Float64(), f, parseFloat))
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
		return box(withLengths(wire.List(typeOf(f.Item())), f))
	case spec.Map:
		return box(withLengths(wire.Map(typeOf(f.Item())), f))
	case spec.Enum:
		return box(wire.Enum(f.Type.Named.Accepts))
	case spec.Struct:
		return box(bindFields(f.Type.Named.Fields))
	}
	return box(wire.JSON())
}

type hasLengths[T any] interface {
	MinLength(int) T
	MaxLength(int) T
}

func withLengths[T hasLengths[T]](t T, f *spec.Field) T {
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

func parseInt[T int32 | int64](bound string) T {
	n, _ := strconv.ParseInt(bound, 10, 64) // The loader has checked the bound.
	return T(n)
}

func parseFloat(bound string) float64 {
	n, _ := strconv.ParseFloat(bound, 64) // The loader has checked the bound.
	return n
}
