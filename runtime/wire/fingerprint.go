package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Conflict reports whether two fingerprints cover the same fields and differ in a value.
func Conflict(a, b string) bool {
	aFields, aValues, _ := strings.Cut(a, ":")
	bFields, bValues, _ := strings.Cut(b, ":")
	return aFields == bFields && aValues != bValues
}

// CheckConflict returns an error if a body differs in its must_match fields from the message that
// claimed its key. The fingerprint own is that of the body, and stored is that of the claim.
func (m *Message[T]) CheckConflict(q *Queue, body []byte, own, stored string) error {
	if Conflict(own, stored) {
		return errors.New("the key was claimed with other values in its must_match fields")
	}
	return nil
}

// fingerprint returns "<hash of the must_match paths>:<hash of their values>". It is stored with
// the claim, so neither hash may ever change for the same input.
func (m *Message[T]) fingerprint(c *Codec, v *T) string {
	if len(m.MustMatch) == 0 {
		return ""
	}
	paths := m.MustMatch
	if !slices.IsSortedFunc(paths, slices.Compare) {
		paths = slices.SortedFunc(slices.Values(paths), slices.Compare)
	}
	fields, values := make([]byte, 0, 128), make([]byte, 0, 128)
	for _, path := range paths {
		for _, name := range path {
			fields = appendQuoted(fields, name)
		}
		if value := m.pick(c, fingerprinting, v, path); len(value) > 0 {
			clear(c.tokens)
			c.tokens, _ = tokenize(c.tokens[:0], value, maxDepth) // we have just written it, within the limit
			values = appendNormal(values, c.tokens, 0)
		}
		fields, values = append(fields, ';'), append(values, ';')
	}
	fieldSum, valueSum := sha256.Sum256(fields), sha256.Sum256(values)
	out := hex.AppendEncode(make([]byte, 0, 64), fieldSum[:8])
	return string(hex.AppendEncode(append(out, ':'), valueSum[:16]))
}

// appendNormal writes a value so that spacing, escapes, the order of members and the spelling of
// numbers leave no trace.
func appendNormal(out []byte, tokens []token, at int) []byte {
	t := tokens[at]
	out = append(out, t.kind)
	switch t.kind {
	case '"':
		out = append(strconv.AppendInt(out, int64(len(t.text)), 10), ':')
		out = append(out, t.text...)
	case '0':
		out = appendNormalNumber(out, string(t.text))
	case '[':
		for i := at + 1; i < t.next; i = tokens[i].next {
			out = appendNormal(out, tokens, i)
		}
	case '{':
		var names []int
		for i := at + 1; i < t.next; i = tokens[i+1].next {
			names = append(names, i)
		}
		slices.SortStableFunc(names, func(a, b int) int { return bytes.Compare(tokens[a].text, tokens[b].text) })
		for _, i := range names {
			out = appendNormal(appendNormal(out, tokens, i), tokens, i+1)
		}
	}
	return append(out, ',')
}

// appendNormalNumber writes a number as its significant digits and a power of ten. Zero has neither.
func appendNormalNumber(out []byte, number string) []byte {
	mantissa, power, scientific := strings.Cut(strings.ToLower(number), "e")
	var exponent int64
	if scientific {
		var err error
		if exponent, err = strconv.ParseInt(power, 10, 32); err != nil {
			return append(out, number...)
		}
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return out
	}
	if negative {
		out = append(out, '-')
	}
	out = append(append(out, significant...), 'e')
	return strconv.AppendInt(out, exponent+int64(len(digits)-len(significant)-len(fraction)), 10)
}
