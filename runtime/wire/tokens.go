package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is how deep objects and arrays may nest in a body.
const maxDepth = 100

var tooDeep = fmt.Sprintf("is nested deeper than %d levels", maxDepth)

// A token is one JSON value, or the name of a member. What a container holds follows it.
type token struct {
	text       []byte // a string's content, unescaped; a number or literal as written
	start, end int    // in the body
	next       int    // the index of the first token that is not inside this one
	kind       byte   // one of { [ " 0 t f n
}

func (t *token) describe() string {
	switch t.kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	}
	return string(t.text)
}

// tokenize appends the tokens of body, which may nest depth levels deep.
func tokenize(tokens []token, body []byte, depth int) ([]token, *Error) {
	if !json.Valid(body) {
		err := json.Unmarshal(body, new(json.RawMessage))
		e := &Error{Problem: "is not JSON: " + err.Error()}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			e.Offset = max(int(syntax.Offset)-1, 0)
		}
		return tokens, e
	}
	if !utf8.Valid(body) {
		return tokens, &Error{Problem: "is not valid UTF-8"}
	}
	return split(tokens, body, depth)
}

// split is tokenize for a body that is known to be JSON.
func split(tokens []token, body []byte, depth int) ([]token, *Error) {
	open := make([]int, 0, 16)
	for i := 0; i < len(body); {
		t := token{kind: body[i], start: i, end: i + 1, next: len(tokens) + 1}
		switch t.kind {
		case ' ', '\t', '\r', '\n', ',', ':':
			i++
			continue
		case '}', ']':
			i++
			container := &tokens[open[len(open)-1]]
			container.end, container.next = i, len(tokens)
			open = open[:len(open)-1]
			continue
		case '{', '[':
			if len(open) >= depth {
				return tokens, &Error{Offset: i, Problem: tooDeep}
			}
			open = append(open, len(tokens))
		case '"':
			t.text, t.end = scanString(body, i+1)
		default:
			for t.end < len(body) && body[t.end] > ' ' && body[t.end] != ',' && body[t.end] != '}' && body[t.end] != ']' {
				t.end++
			}
			t.text = body[i:t.end]
			if t.kind <= '9' {
				t.kind = '0'
			}
		}
		tokens = append(tokens, t)
		i = t.end
	}
	return tokens, nil
}

// scanString returns the content of the string that starts at body[start], and where it ends.
func scanString(body []byte, start int) (text []byte, end int) {
	escaped := false
	for end = start; body[end] != '"'; end++ {
		if body[end] == '\\' {
			escaped = true
			end++
		}
	}
	if escaped {
		return unescape(body[start:end]), end + 1
	}
	return body[start:end], end + 1
}

// unescape resolves the escapes of a JSON string. Half a surrogate pair becomes three bytes that
// are not valid UTF-8, where encoding/json would write U+FFFD and so give two values one key.
func unescape(s []byte) []byte {
	out := make([]byte, 0, len(s))
	for {
		plain, rest, found := bytes.Cut(s, []byte{'\\'})
		out = append(out, plain...)
		if !found {
			return out
		}
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), rest[0]); i >= 0 {
			out, s = append(out, "\"\\/\b\f\n\r\t"[i]), rest[1:]
			continue
		}
		r := hexRune(rest[1:5])
		s = rest[5:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(s, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(s[2:6])); pair != utf8.RuneError {
				r, s = pair, s[6:]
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
	n, _ := strconv.ParseUint(string(digits), 16, 16) // json.Valid has seen four hex digits
	return rune(n)
}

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
