// Package sample makes message bodies from a spec, for examples and for tests. A body is valid
// unless its rules are hard to meet together, so a caller checks it with package payload.
package sample

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// Body returns a body of a message under one of its tags. Without random it is always the same
// plain example.
func Body(q *spec.Queue, m *spec.Message, tag string, random *rand.Rand) []byte {
	w := writer{random: random}
	w.object(m.Named, 0, q.Discriminator, tag)
	return w.Bytes()
}

type writer struct {
	bytes.Buffer
	random *rand.Rand
}

// maxSize ends a body that cannot end, or that is of no use as an example.
const maxSize = 50_000

func (w *writer) pick(choices ...string) string { return choices[w.intN(len(choices))] }

func (w *writer) intN(n int) int {
	if w.random == nil {
		return 0
	}
	return w.random.IntN(n)
}

func (w *writer) text(s string) {
	quoted, _ := json.Marshal(s) // a string always can be
	w.Write(quoted)
}

func (w *writer) next(name *string) {
	if last := w.Bytes()[w.Len()-1]; last != '{' && last != '[' {
		w.WriteByte(',')
	}
	if name != nil {
		w.text(*name)
		w.WriteByte(':')
	}
}

func (w *writer) object(t *spec.Named, depth int, discriminator, tag string) {
	w.WriteByte('{')
	if discriminator != "" {
		w.next(&discriminator)
		w.text(tag)
	}
	for _, f := range t.Fields {
		if (discriminator == "" || f.Name != discriminator) && (!f.Optional || depth < 2 && w.intN(2) == 0) && w.Len() < maxSize {
			w.next(&f.Name)
			w.value(f.Type, f, depth+1)
		}
	}
	w.WriteByte('}')
}

// length returns the usual length, or with random one at or near a bound.
func (w *writer) length(f *spec.Field, usual int) int {
	least, greatest := *cmp.Or(f.MinLength, new(0)), *cmp.Or(f.MaxLength, new(maxSize))
	choices := []int{usual, least, min(greatest, least+3*usual)}
	return min(max(choices[w.intN(3)], least), greatest, maxSize)
}

func (w *writer) number(f *spec.Field, usual, least, greatest string) string {
	if w.random == nil {
		return cmp.Or(f.Min, f.Max, usual)
	}
	return w.pick(cmp.Or(f.Min, least), cmp.Or(f.Max, greatest), usual)
}

func (w *writer) value(t *spec.Type, f *spec.Field, depth int) {
	switch t.Kind {
	case spec.Struct:
		w.object(t.Named, depth, "", "")
	case spec.List, spec.Map:
		brackets := map[spec.Kind]string{spec.List: "[]", spec.Map: "{}"}[t.Kind]
		w.WriteByte(brackets[0])
		for i, n := 0, w.length(f, 1-min(depth/4, 1)); i < n && w.Len() < maxSize; i++ {
			if t.Kind == spec.Map {
				w.next(new(fmt.Sprint("key", i+1)))
			} else {
				w.next(nil)
			}
			w.value(t.Item, &spec.Field{}, depth+1)
		}
		w.WriteByte(brackets[1])
	case spec.Enum:
		if w.intN(3) == 1 && t.Named.Open {
			w.text("unlisted")
		} else {
			w.text(t.Named.Enum[w.intN(len(t.Named.Enum))].Name)
		}
	case spec.String:
		if re, err := syntax.Parse(f.Pattern, syntax.Perl); err == nil && f.Pattern != "" {
			w.text(w.match(re.Simplify()))
		} else {
			n := w.length(f, len("example"))
			w.text(strings.Repeat(w.pick("example", "A:b/c d", "1234567"), n/7+1)[:n])
		}
	case spec.Bytes:
		w.text(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{'x'}, w.length(f, 3))))
	case spec.Int32:
		w.WriteString(w.number(f, "42", "-2147483648", "2147483647"))
	case spec.Int64:
		w.WriteString(w.number(f, "8812", "-9223372036854775808", "9223372036854775807"))
	case spec.Float64:
		w.WriteString(w.number(f, "1.5", "-1e300", "1e300"))
	case spec.Decimal:
		w.text(w.number(f, "12.50", "-99999999999999999999", "99999999999999999999.10"))
	default:
		w.WriteString(w.pick(others[t.Kind]...))
	}
}

var others = map[spec.Kind][]string{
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
		for _, r := range "aA1" { // something readable, if the class has it
			if i, at := slices.BinarySearch(re.Rune, r); at || i%2 == 1 {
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
