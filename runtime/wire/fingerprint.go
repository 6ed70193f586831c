package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// A fingerprint is stored with a claim, so no hash in it may ever change for the same input.
// docs/formats.md describes its two forms.
//
// The short form is "<hash of the must_match paths>:<hash of their values>". The values of a struct
// are those of the fields that the spec declares, so they change when it gains or loses a field.
// The long form has more hashes, with which a program that has another spec can compare it.

const (
	pathsHashSize  = 8
	valuesHashSize = 16
)

// fingerprint returns that of v, which c has just decoded.
func (m *Message[T]) fingerprint(c *Codec, v *T) string {
	if len(m.MustMatch) == 0 {
		return ""
	}
	for _, path := range m.MustMatch {
		if at := valueAt(c.tokens, path); at > 0 && isContainer(c.tokens[at]) && m.shapeAt(path).varies(c.tokens, at) {
			return m.longForm(c, v).String()
		}
	}
	return m.shortForm(c, v)
}

func (m *Message[T]) shortForm(c *Codec, v *T) string {
	paths, values := make([]byte, 0, 128), make([]byte, 0, 128)
	for _, path := range m.sortedMustMatch() {
		paths = appendPath(paths, path)
		if canonical := m.canonical(c, v, path); len(canonical) > 0 {
			values = appendNormal(values, canonical, 0)
		}
		values = append(values, ';')
	}
	pathsSum, valuesSum := sha256.Sum256(paths), sha256.Sum256(values)
	out := hex.AppendEncode(make([]byte, 0, 64), pathsSum[:pathsHashSize])
	return string(hex.AppendEncode(append(out, ':'), valuesSum[:valuesHashSize]))
}

// varies reports whether a value of the shape s holds a struct with an optional field or an unknown
// member. If it does not, adding or removing optional fields cannot change its hash.
func (s *shape) varies(tokens []token, at int) bool {
	if s == nil {
		return false
	}
	isStruct := s.item == nil
	if isStruct && slices.ContainsFunc(s.fields, func(f fieldShape) bool { return f.optional }) {
		return true
	}
	for i := at + 1; i < tokens[at].next; i = tokens[i].next {
		inner := s.item
		if tokens[at].kind == '{' {
			i++ // from the name to the value
		}
		if isStruct && tokens[i].kind != 'n' {
			f := s.field(string(tokens[i-1].text))
			if f == nil {
				return true
			}
			inner = f.shape
		}
		if inner.varies(tokens, i) {
			return true
		}
	}
	return false
}

func (m *Message[T]) sortedMustMatch() []Path {
	if slices.IsSortedFunc(m.MustMatch, slices.Compare) {
		return m.MustMatch
	}
	return slices.SortedFunc(slices.Values(m.MustMatch), slices.Compare)
}

func appendPath(out []byte, path Path) []byte {
	for _, name := range path {
		out = appendQuoted(out, name)
	}
	return append(out, ';')
}

// canonical returns the tokens of one field of v, with canonical values, or none if it is absent.
// They are valid until the next call.
func (m *Message[T]) canonical(c *Codec, v *T, path Path) []token {
	clear(c.written)
	c.written = c.written[:0]
	if value := m.pick(c, fingerprinting, v, path); len(value) > 0 {
		c.written, _ = tokenize(c.written, value, maxDepth) // we have just written it, within the limit
	}
	return c.written
}

func isContainer(t token) bool { return t.kind == '{' || t.kind == '[' }

// valueAt returns the index of the value that path leads to in a valid body, or 0 if it is absent or null.
func valueAt(tokens []token, path Path) (at int) {
	for _, name := range path {
		if at = memberOf(tokens, at, name); at == 0 {
			break
		}
	}
	return at
}

// memberOf returns the index of the value of an object's member, or 0 if it is absent or null.
func memberOf(tokens []token, object int, name string) int {
	for i := object + 1; i < tokens[object].next; i = tokens[i+1].next {
		if string(tokens[i].text) == name && tokens[i+1].kind != 'n' {
			return i + 1
		}
	}
	return 0
}
