// Package escape makes text from a user's file safe to print, and to put into generated code.
package escape

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unprintable replaces with a Go escape, such as \x1b, each character that is not graphic and each byte
// that is not UTF-8. Such characters could control a terminal, or end a comment in generated code.
func Unprintable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		isInvalid := r == utf8.RuneError && size == 1
		if unicode.IsGraphic(r) && !isInvalid {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}
