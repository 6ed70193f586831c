package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"
)

// A length holds the rules min_length and max_length.
type length struct {
	min, max int
	capped   bool
}

func (l length) check(c *Codec, n int, unit string) {
	switch {
	case !c.checking():
	case n < l.min:
		c.fail("must have at least %d %s, not %d", l.min, plural(l.min, unit), n)
	case l.capped && n > l.max:
		c.fail("must have at most %d %s, not %d", l.max, plural(l.max, unit), n)
	}
}

func plural(n int, unit string) string {
	if n == 1 {
		return unit
	}
	return unit + "s"
}

// A Container is the type of a list, a map or bytes. A nil one is sent as an empty one.
type Container[T any] struct {
	code func(*Codec, *T) (n int)
	unit string
	length
}

// MinLength sets the least number of items, or of bytes.
func (t Container[T]) MinLength(n int) Container[T] { t.min = n; return t }

// MaxLength sets the greatest number of items, or of bytes.
func (t Container[T]) MaxLength(n int) Container[T] { t.max, t.capped = n, true; return t }

// Code implements [Type].
func (t Container[T]) Code(c *Codec, v *T) { t.check(c, t.code(c, v), t.unit) }

// List returns the type list<item>.
func List[E any](item Type[E]) Container[[]E] {
	return Container[[]E]{unit: "item", code: func(c *Codec, v *[]E) int {
		switch {
		case c.mode == decoding:
			decodeList(c, v, item)
		case c.mode == describing:
			describeContainer(c, item)
		case c.open('['):
			for i := 0; i < len(*v) && c.err == nil; i++ {
				c.comma()
				descend(c, step{index: i}, 0, &(*v)[i], item)
			}
			c.out = append(c.out, ']')
		}
		return len(*v)
	}}
}

func decodeList[E any](c *Codec, v *[]E, item Type[E]) {
	array, ok := c.expect('[', "an array")
	if !ok {
		return
	}
	*v = []E{}
	for at := c.at + 1; at < array.next && c.err == nil; at = c.tokens[at].next {
		var zero E
		i := len(*v)
		*v = append(*v, zero)
		descend(c, step{index: i}, at, &(*v)[i], item)
	}
}

// Map returns the type map<item>.
func Map[E any](item Type[E]) Container[map[string]E] {
	return Container[map[string]E]{unit: "item", code: func(c *Codec, v *map[string]E) int {
		switch {
		case c.mode == decoding:
			decodeMap(c, v, item)
		case c.mode == describing:
			describeContainer(c, item)
		case c.open('{'):
			for _, name := range slices.Sorted(maps.Keys(*v)) {
				if !c.validName(name) {
					break
				}
				value := (*v)[name]
				c.writeName(name)
				descend(c, step{name, -1}, 0, &value, item)
			}
			c.out = append(c.out, '}')
		}
		return len(*v)
	}}
}

func decodeMap[E any](c *Codec, v *map[string]E, item Type[E]) {
	if !c.enterObject() {
		return
	}
	*v = map[string]E{}
	for at := c.at + 1; at < c.tokens[c.at].next; at = c.tokens[at+1].next {
		name := string(c.tokens[at].text)
		if !c.validName(name) {
			return
		}
		var value E
		descend(c, step{name, -1}, at+1, &value, item)
		(*v)[name] = value
	}
}

func (c *Codec) validName(name string) bool {
	if !utf8.ValidString(name) {
		c.fail("has a member whose name is not valid Unicode")
	}
	return c.err == nil
}

// JSON returns the type json: any value, kept as it is written.
func JSON() Type[json.RawMessage] { return rawJSON{} }

type rawJSON struct{}

func (rawJSON) Code(c *Codec, v *json.RawMessage) {
	if c.mode == decoding {
		t := c.tokens[c.at]
		*v = bytes.Clone(c.body[t.start:t.end])
		return
	}
	raw := trimSpace(*v)
	if len(raw) == 0 {
		raw = []byte("null")
	}
	if _, err := tokenize(nil, raw, maxDepth-len(c.path)); err != nil {
		c.fail("%s", err.Problem)
	}
	c.out = append(c.out, raw...)
}

func trimSpace(b []byte) []byte { return bytes.Trim(b, " \t\r\n") }
