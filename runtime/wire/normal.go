package wire

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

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
		for _, i := range sortedNames(tokens, at) {
			out = appendNormal(appendNormal(out, tokens, i), tokens, i+1)
		}
	}
	return append(out, ',')
}

// sortedNames returns the indexes of the names of an object's members, in the order of those names.
// The value of each member is the token after its name.
func sortedNames(tokens []token, object int) []int {
	names := make([]int, 0, 8)
	for i := object + 1; i < tokens[object].next; i = tokens[i+1].next {
		names = append(names, i)
	}
	slices.SortStableFunc(names, func(a, b int) int { return bytes.Compare(tokens[a].text, tokens[b].text) })
	return names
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
