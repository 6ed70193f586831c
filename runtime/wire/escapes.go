package wire

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// In a JSON string, a backslash before a byte of escapeLetters stands for the byte at the same index
// of escapedBytes.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// isEscape reports whether s starts with something that may follow a backslash in a JSON string.
func isEscape(s []byte) bool {
	if len(s) > 0 && strings.IndexByte(escapeLetters, s[0]) >= 0 {
		return true
	}
	return len(s) >= 5 && matchesLayout(string(s[:5]), "uxxxx")
}

// unescape resolves the escapes in the content of a JSON string, which the scanner has checked.
//
// Half of a surrogate pair becomes three bytes that are not valid UTF-8, so a field that holds it is
// refused. encoding/json would write U+FFFD, and so give two different values the same key.
func unescape(s []byte) []byte {
	out := make([]byte, 0, len(s))
	for {
		plain, escape, found := bytes.Cut(s, []byte{'\\'})
		out = append(out, plain...)
		if !found {
			return out
		}

		if i := strings.IndexByte(escapeLetters, escape[0]); i >= 0 {
			out = append(out, escapedBytes[i])
			s = escape[1:]
			continue
		}

		// The escape is \uXXXX, and may be the first of a surrogate pair.
		r := hexRune(escape[1:5])
		s = escape[5:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(s, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(s[2:6])); pair != utf8.RuneError {
				r = pair
				s = s[6:]
			}
		}
		if utf16.IsSurrogate(r) {
			out = append(out, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
}

func hexRune(digits []byte) rune {
	n, _ := strconv.ParseUint(string(digits), 16, 16) // The scanner has checked that these are four hex digits.
	return rune(n)
}

// appendQuoted appends s as a JSON string.
func appendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		switch b := s[i]; {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b == '\n':
			out = append(out, `\n`...)
		case b < ' ':
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}
