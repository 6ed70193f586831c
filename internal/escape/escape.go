// Package escape keeps users' text from being more than text.
package escape

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unprintable escapes, as Go would, whatever could steer a terminal or a compiler, or is not UTF-8.
func Unprintable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}
