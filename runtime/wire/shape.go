package wire

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A shape says where a type has structs, and which fields they have. A type that holds no struct
// has the shape nil. The shape of a recursive type refers to itself.
type shape struct {
	item   *shape       // of a list or a map; nil for a struct
	fields []fieldShape // of a struct, sorted by name
	digest func() [sha256.Size]byte
}

type fieldShape struct {
	name     string
	optional bool
	position int // in the spec
	shape    *shape
}

func newShape() *shape {
	s := new(shape)
	s.digest = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(s.appendText(nil, map[*shape]int{})) })
	return s
}

// appendText writes s so that equal texts mean equal shapes.
func (s *shape) appendText(out []byte, seen map[*shape]int) []byte {
	switch {
	case s == nil:
		return out
	case s.item != nil:
		return s.item.appendText(append(out, '*'), seen)
	case seen[s] > 0:
		return fmt.Appendf(out, "#%d", seen[s])
	}
	seen[s] = len(seen) + 1
	out = append(out, '{')
	for _, f := range s.fields {
		out = appendQuoted(out, f.name)
		if f.optional {
			out = append(out, '?')
		}
		out = f.shape.appendText(out, seen)
	}
	return append(out, '}')
}

// field returns the named field of a struct, or nil.
func (s *shape) field(name string) *fieldShape {
	i, found := slices.BinarySearchFunc(s.fields, name, func(f fieldShape, name string) int {
		return strings.Compare(f.name, name)
	})
	if !found {
		return nil
	}
	return &s.fields[i]
}

// shapeAt returns the shape of the field that path leads to.
func (m *Message[T]) shapeAt(path Path) *shape {
	s := m.described.Load()
	if s == nil {
		s = describe[T](&Codec{mode: describing, describer: &describer{structs: map[structID]*shape{}}}, m.Fields)
		m.described.Store(s)
	}
	for _, name := range path {
		s = s.field(name).shape
	}
	return s
}

// A describer learns shapes by running the functions that list fields, on zero values.
type describer struct {
	structs   map[structID]*shape
	result    *shape       // of the type whose Code has just returned
	fields    []fieldShape // of the struct that is being described
	namesOnly bool
}

// A structID holds the names of the fields too, as one Go type can stand in for several structs.
type structID struct {
	goType any
	names  string
}

func describe[T any, W Type[T]](c *Codec, t W) *shape {
	t.Code(c, new(T))
	s := c.describer.result
	c.describer.result, c.out, c.err = nil, c.out[:0], nil // a zero value may have broken a rule
	return s
}

func describeField[T any, W Type[T]](c *Codec, name string, optional bool, t W) {
	d := c.describer
	f := fieldShape{name: name, optional: optional, position: len(d.fields)}
	if !d.namesOnly {
		f.shape = describe[T](c, t)
	}
	d.fields = append(d.fields, f)
}

func describeContainer[E any](c *Codec, item Type[E]) {
	if inner := describe[E](c, item); inner != nil {
		c.describer.result = newShape()
		c.describer.result.item = inner
	}
}

func describeStruct[T any](c *Codec, fields Fields[T]) {
	d := c.describer
	list := func(namesOnly bool) []fieldShape {
		outer := d.fields
		d.fields, d.namesOnly = nil, namesOnly
		fields(new(T), c)
		listed := d.fields
		d.fields, d.namesOnly = outer, false
		return listed
	}
	id := structID{goType: (*T)(nil), names: fmt.Sprint(list(true))}
	s := d.structs[id]
	if s == nil {
		s = newShape()
		d.structs[id] = s // before its fields are described, as they may hold it again
		s.fields = list(false)
		slices.SortFunc(s.fields, func(a, b fieldShape) int { return strings.Compare(a.name, b.name) })
	}
	d.result = s
}
