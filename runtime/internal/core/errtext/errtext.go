// Package errtext makes the text of an error safe to log and to store.
package errtext

import (
	"fmt"
	"strconv"
	"strings"
)

// maxLength is the number of bytes after which an error's text is cut.
const maxLength = 4000

// Of returns the text of err in a form that every store and broker should accept: short, valid UTF-8, and
// without NUL bytes.
func Of(err error) string {
	text := fmt.Sprint(err) // Unlike err.Error(), this survives an Error method that panics.
	if len(text) > maxLength {
		text = text[:maxLength] + "…"
	}
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	return strings.ToValidUTF8(text, "\uFFFD")
}

// ASCII returns text with Go's escapes for all characters but printable ASCII and the newline. It is for a
// second try with a store or a broker that has rejected the text, as for its character set.
func ASCII(text string) string {
	var b strings.Builder
	for _, r := range text {
		if (' ' <= r && r <= '~') || r == '\n' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
