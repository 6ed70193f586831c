package wire

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A shape says where a type has structs, and which fields they have. Fingerprints need that to tell
// optional fields and unknown members from the rest. A type that holds no struct has the shape nil.
// The shape of a recursive type refers to itself.
type shape struct {
	item   *shape                   // the shape of the items of a list or a map; nil for a struct
	fields []fieldShape             // the fields of a struct, sorted by name
	digest func() [sha256.Size]byte // returns a hash that is equal for equal shapes
}

type fieldShape struct {
	name     string
	optional bool
	position int // the index of the field in the spec
	shape    *shape
}

// newShape returns an empty shape. Its digest is computed at the first call, once the shape is complete.
func newShape() *shape {
	s := new(shape)
	s.digest = sync.OnceValue(func() [sha256.Size]byte {
		return sha256.Sum256(s.appendText(nil, map[*shape]int{}))
	})
	return s
}

func (s *shape) isStruct() bool { return s.item == nil }

// appendText appends a text that is equal for equal shapes. It numbers each struct in seen, and writes
// only that number when the struct comes again, so that a recursive type has a finite text.
func (s *shape) appendText(out []byte, seen map[*shape]int) []byte {
	switch {
	case s == nil:
		return out
	case !s.isStruct():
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
	s := m.cachedShape.Load()
	if s == nil {
		c := &Codec{mode: describing, describer: &describer{structs: map[structID]*shape{}}}
		s = describe[T](c, m.Fields)
		m.cachedShape.Store(s)
	}
	for _, name := range path {
		s = s.field(name).shape
	}
	return s
}

// A describer is the state of a Codec in the mode describing. It learns shapes by running the functions
// that list fields, on zero values.
type describer struct {
	structs   map[structID]*shape // the structs that have been seen so far
	result    *shape              // the shape of the type whose Code method has just returned
	fields    []fieldShape        // the fields so far of the struct that is being described
	namesOnly bool                // whether to list those fields without describing their types
}

// A structID identifies a struct. It includes the names of the fields, as one Go type, such as a map, can
// stand in for several structs.
type structID struct {
	goType any
	names  string
}

// describe returns the shape of the type t.
func describe[T any, W Type[T]](c *Codec, t W) *shape {
	t.Code(c, new(T))
	s := c.describer.result
	c.describer.result = nil

	// The type may have written its zero value, and that value may have broken a rule.
	c.out = c.out[:0]
	c.err = nil
	return s
}

// describeField adds a field to the struct that is being described.
func describeField[T any, W Type[T]](c *Codec, name string, optional bool, t W) {
	d := c.describer
	f := fieldShape{name: name, optional: optional, position: len(d.fields)}
	if !d.namesOnly {
		f.shape = describe[T](c, t)
	}
	d.fields = append(d.fields, f)
}

// describeContainer sets the describer's result to the shape of a list or a map.
func describeContainer[E any](c *Codec, item Type[E]) {
	if itemShape := describe[E](c, item); itemShape != nil {
		c.describer.result = newShape()
		c.describer.result.item = itemShape
	}
}

// describeStruct sets the describer's result to the shape of a struct.
func describeStruct[T any](c *Codec, fields Fields[T]) {
	d := c.describer
	id := structID{goType: (*T)(nil), names: fmt.Sprint(listFields(c, fields, true))}
	s := d.structs[id]
	if s == nil {
		// Record the struct before its fields are described, as a field may hold the same struct again.
		s = newShape()
		d.structs[id] = s
		s.fields = listFields(c, fields, false)
		slices.SortFunc(s.fields, func(a, b fieldShape) int { return strings.Compare(a.name, b.name) })
	}
	d.result = s
}

// listFields returns the fields of a struct in the order of the spec, with their shapes unless namesOnly is set.
func listFields[T any](c *Codec, fields Fields[T], namesOnly bool) []fieldShape {
	d := c.describer
	outerFields := d.fields
	d.fields = nil
	d.namesOnly = namesOnly

	fields(new(T), c)

	listed := d.fields
	d.fields = outerFields
	d.namesOnly = false
	return listed
}
