// Package sample makes message bodies from a spec, for examples and for tests. A body is valid
// unless its rules are hard to meet together, so a caller checks it with package payload.
package sample

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// maxSize ends a body that would never end, or that would be too large for an example.
const maxSize = 50_000

// Below these depths a body has no optional fields and no more items than it needs, so that a type
// that holds itself comes to an end.
const (
	maxOptionalDepth = 2
	maxItemDepth     = 4
)

// Body returns a body of a message under one of its tags. If random is nil, the body is always the
// same plain example.
func Body(q *spec.Queue, m *spec.Message, tag string, random *rand.Rand) []byte {
	w := writer{random: random}
	depth := 0
	if q.Schedule != nil && random == nil {
		depth = maxOptionalDepth // The plain example is a tick, which has no optional fields.
	}
	w.writeObject(m.Named, depth, q.Discriminator, tag)
	return w.out.Bytes()
}

type writer struct {
	out    bytes.Buffer
	random *rand.Rand
}

// intN returns a random number below n, or always 0 for the plain example.
func (w *writer) intN(n int) int {
	if w.random == nil {
		return 0
	}
	return w.random.IntN(n)
}

// pick returns a random choice, or always the first for the plain example.
func (w *writer) pick(choices ...string) string { return choices[w.intN(len(choices))] }

// pickLength returns a length that f allows: the usual one if it can, or at random one near a bound.
func (w *writer) pickLength(f *spec.Field, usual int) int {
	least, greatest := 0, maxSize
	if f.MinLength != nil {
		least = *f.MinLength
	}
	if f.MaxLength != nil {
		greatest = *f.MaxLength
	}
	choices := []int{usual, least, min(greatest, least+3*usual)}
	length := choices[w.intN(len(choices))]
	return min(max(length, least), greatest, maxSize)
}

// pickNumber returns a bound of f or the usual value. At random, least and greatest stand in for
// the bounds that f does not have.
func (w *writer) pickNumber(f *spec.Field, usual, least, greatest string) string {
	if w.random == nil {
		return cmp.Or(f.Min, f.Max, usual)
	}
	return w.pick(cmp.Or(f.Min, least), cmp.Or(f.Max, greatest), usual)
}

func (w *writer) pickEnumValue(enum *spec.Named) string {
	if w.intN(3) == 1 && enum.Open {
		return "unlisted"
	}
	return enum.Enum[w.intN(len(enum.Enum))].Name
}

func (w *writer) pickString(f *spec.Field) string {
	if re, err := syntax.Parse(f.Pattern, syntax.Perl); err == nil && f.Pattern != "" {
		return w.match(re.Simplify())
	}
	length := w.pickLength(f, len("example"))
	word := w.pick("example", "A:b/c d", "1234567")
	return strings.Repeat(word, length/len(word)+1)[:length]
}

func (w *writer) writeString(s string) {
	quoted, _ := json.Marshal(s) // Marshaling a string cannot fail.
	w.out.Write(quoted)
}

// startItem writes the comma that each item or member but the first needs.
func (w *writer) startItem() {
	if last := w.out.Bytes()[w.out.Len()-1]; last != '{' && last != '[' {
		w.out.WriteByte(',')
	}
}

func (w *writer) startMember(name string) {
	w.startItem()
	w.writeString(name)
	w.out.WriteByte(':')
}

// writeObject writes a struct. If discriminator is set, that member comes first and holds the tag.
func (w *writer) writeObject(t *spec.Named, depth int, discriminator, tag string) {
	w.out.WriteByte('{')
	if discriminator != "" {
		w.startMember(discriminator)
		w.writeString(tag)
	}
	for _, f := range t.Fields {
		if discriminator != "" && f.Name == discriminator {
			continue
		}
		present := !f.Optional || depth < maxOptionalDepth && w.intN(2) == 0
		if present && w.out.Len() < maxSize {
			w.startMember(f.Name)
			w.writeValue(f, depth+1)
		}
	}
	w.out.WriteByte('}')
}

// writeItems writes what stands between the brackets of a list, or the braces of a map.
func (w *writer) writeItems(f *spec.Field, depth int) {
	usual := 1
	if depth >= maxItemDepth {
		usual = 0
	}
	count := w.pickLength(f, usual)
	for i := 1; i <= count && w.out.Len() < maxSize; i++ {
		if f.Type.Kind == spec.Map {
			w.startMember("key" + strconv.Itoa(i))
		} else {
			w.startItem()
		}
		w.writeValue(f.Item(), depth+1)
	}
}

func (w *writer) writeValue(f *spec.Field, depth int) {
	least, greatest := f.Type.Kind.Range()
	switch f.Type.Kind {
	case spec.Struct:
		w.writeObject(f.Type.Named, depth, "", "")
	case spec.List:
		w.out.WriteByte('[')
		w.writeItems(f, depth)
		w.out.WriteByte(']')
	case spec.Map:
		w.out.WriteByte('{')
		w.writeItems(f, depth)
		w.out.WriteByte('}')
	case spec.Enum:
		w.writeString(w.pickEnumValue(f.Type.Named))
	case spec.String:
		w.writeString(w.pickString(f))
	case spec.Bytes:
		data := bytes.Repeat([]byte{'x'}, w.pickLength(f, 3))
		w.writeString(base64.StdEncoding.EncodeToString(data))
	case spec.Int32:
		w.out.WriteString(w.pickNumber(f, "42", least, greatest))
	case spec.Int64:
		w.out.WriteString(w.pickNumber(f, "8812", least, greatest))
	case spec.Float64:
		w.out.WriteString(w.pickNumber(f, "1.5", "-1e300", "1e300"))
	case spec.Decimal:
		w.writeString(w.pickNumber(f, "12.50", "-99999999999999999999", "99999999999999999999.10"))
	default:
		w.out.WriteString(w.pick(fixedValues[f.Type.Kind]...))
	}
}

// fixedValues holds JSON values for the kinds that take no rules.
var fixedValues = map[spec.Kind][]string{
	spec.Bool:      {"true", "false"},
	spec.UUID:      {`"123e4567-e89b-12d3-a456-426614174000"`, `"123E4567-E89B-12D3-A456-426614174000"`},
	spec.Timestamp: {`"2026-01-31T09:30:00Z"`, `"2026-01-31T09:30:00.50+01:00"`},
	spec.Date:      {`"2026-01-31"`},
	spec.JSON:      {`{}`, `[null]`, `"text"`, `1.5`},
}

// match returns a text that re matches, unless it has assertions in the middle.
func (w *writer) match(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		// Prefer a readable character. re.Rune holds the first and the last character of each range.
		for _, r := range "aA1" {
			if i, isBoundary := slices.BinarySearch(re.Rune, r); isBoundary || i%2 == 1 {
				return string(r)
			}
		}
		return string(re.Rune[:min(len(re.Rune), 1)])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpAlternate:
		return w.match(re.Sub[w.intN(len(re.Sub))])
	case syntax.OpQuest:
		return ""
	}
	var all strings.Builder
	for _, sub := range re.Sub {
		all.WriteString(w.match(sub))
	}
	return all.String()
}
