package wire

import (
	"strconv"
	"strings"
)

// appendNormal appends the value at tokens[at] in the normal form, which is the text that fingerprints
// hash. That form does not depend on spacing, escapes, the order of members or the spelling of numbers.
func appendNormal(out []byte, tokens []token, at int) []byte {
	t := tokens[at]
	out = append(out, t.kind)
	switch t.kind {
	case kindString:
		out = strconv.AppendInt(out, int64(len(t.text)), 10)
		out = append(out, ':')
		out = append(out, t.text...)
	case kindNumber:
		out = appendNormalNumber(out, string(t.text))
	case kindArray:
		for i := at + 1; i < t.next; i = tokens[i].next {
			out = appendNormal(out, tokens, i)
		}
	case kindObject:
		for _, name := range sortedNames(tokens, at) {
			out = appendNormal(out, tokens, name)
			out = appendNormal(out, tokens, name+1)
		}
	}
	return append(out, ',')
}

// appendNormalNumber appends a number as its significant digits and a power of ten, such as 42e2 for
// 4200.0. For zero it appends nothing.
func appendNormalNumber(out []byte, number string) []byte {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(number), "e")
	var exponent int64
	if hasExponent {
		var err error
		exponent, err = strconv.ParseInt(exponentText, 10, 32)
		if err != nil {
			return append(out, number...) // The exponent is huge, so the number stays as it is written.
		}
	}

	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return out
	}
	trailingZeros := len(digits) - len(significant)
	exponent += int64(trailingZeros - len(fraction))

	if negative {
		out = append(out, '-')
	}
	out = append(out, significant...)
	out = append(out, 'e')
	return strconv.AppendInt(out, exponent, 10)
}
