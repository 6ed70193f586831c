// Package sqltext reads as much of SQL as qgen needs: where each statement starts, and what kind it is.
package sqltext

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// A Syntax is how one database writes literals and comments.
type Syntax struct {
	Backslashes  bool // whether a backslash escapes the next character in a string
	DollarQuotes bool // PostgreSQL's $tag$…$tag$, with its E'…' strings and nested comments
	HashComments bool // MySQL's "# …", with its "-- " that needs a space and its /*! … */ that is run
	Brackets     bool // SQLite's [name]
}

// A Kind is the kind of a token.
type Kind int

// The kinds.
const (
	Blank  Kind = iota // white space or a comment
	Word               // a keyword, a bare name or a number
	Quoted             // a string or a quoted name
	Symbol             // a placeholder such as ?1, or any other byte
)

// Tokens yields the tokens of query, which together are all of it. A literal or a comment that is
// not closed takes the rest.
func (s Syntax) Tokens(query string) iter.Seq2[Kind, string] {
	return func(yield func(Kind, string) bool) {
		for query != "" {
			kind, length := s.next(query)
			if !yield(kind, query[:length]) {
				return
			}
			query = query[length:]
		}
	}
}

// next returns the kind and the length of the first token.
func (s Syntax) next(q string) (Kind, int) {
	switch c := q[0]; {
	case c <= ' ':
		return Blank, 1
	case s.DollarQuotes && (strings.HasPrefix(q, "E'") || strings.HasPrefix(q, "e'")):
		return Quoted, 1 + quotedLength(q[1:], true)
	case isWordByte(c):
		return Word, 1 + lengthWhile(q[1:], func(c byte) bool { return isWordByte(c) || c == '$' })
	case c == '\'' || c == '"' && s.HashComments:
		return Quoted, quotedLength(q, s.Backslashes)
	case c == '"' || c == '`' && !s.DollarQuotes:
		return Quoted, quotedLength(q, false)
	case c == '[' && s.Brackets:
		return Quoted, lengthThrough(q, 1, "]")
	case c == '$' && s.DollarQuotes:
		tag := q[:1+lengthWhile(q[1:], isWordByte)]
		if strings.HasPrefix(q[len(tag):], "$") && (len(tag) == 1 || !isDigit(tag[1])) {
			return Quoted, lengthThrough(q, len(tag)+1, q[:len(tag)+1])
		}
	case c == '?':
		return Symbol, 1 + lengthWhile(q[1:], isDigit)
	}
	if length := s.commentLength(q); length > 0 {
		return Blank, length
	}
	return Symbol, 1
}

// commentLength returns 0 unless q starts with a comment.
func (s Syntax) commentLength(q string) int {
	dashes := strings.HasPrefix(q, "--") && (!s.HashComments || len(q) == 2 || q[2] <= ' ')
	switch {
	case dashes && s.DollarQuotes:
		return lengthWhile(q, func(c byte) bool { return c != '\n' && c != '\r' })
	case dashes || q[0] == '#' && s.HashComments:
		return lengthThrough(q, 1, "\n")
	case !strings.HasPrefix(q, "/*"):
		return 0
	case s.HashComments && (strings.HasPrefix(q, "/*!") || strings.HasPrefix(q, "/*M!")):
		// The server runs what is inside, so only the opening and its version number are skipped.
		opening := strings.IndexByte(q, '!') + 1
		return opening + lengthWhile(q[opening:], isDigit)
	case !s.DollarQuotes:
		return lengthThrough(q, 2, "*/")
	}
	depth := 1
	for i := 2; i < len(q)-1; i++ {
		switch q[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(q)
}

// quotedLength returns the length of the literal that starts q, in which a doubled quote stands for one.
func quotedLength(q string, backslashes bool) int {
	for i := 1; i < len(q); i++ {
		doubled := q[i] == q[0] && i+1 < len(q) && q[i+1] == q[0]
		if doubled || q[i] == '\\' && backslashes {
			i++
		} else if q[i] == q[0] {
			return i + 1
		}
	}
	return len(q)
}

// lengthThrough returns the length of q up to the end of the first closing from the given offset on.
func lengthThrough(q string, from int, closing string) int {
	_, after, _ := strings.Cut(q[from:], closing)
	return len(q) - len(after)
}

func lengthWhile(q string, holds func(byte) bool) (n int) {
	for n < len(q) && holds(q[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c >= utf8.RuneSelf
}
