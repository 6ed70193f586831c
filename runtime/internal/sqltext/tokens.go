// Package sqltext reads as much of SQL as qgen needs: where each statement starts, and what kind it is.
package sqltext

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// A Syntax is the SQL of one database. Copy one of the variables below, and set Backslashes as the
// server's settings say.
type Syntax struct {
	Backslashes bool // whether a backslash escapes the next character in a string

	database database
}

// The syntax of each database.
var (
	// SQLite has names in [brackets].
	SQLite = Syntax{database: sqlite}
	// PostgreSQL has $tag$…$tag$ and E'…' strings, and comments that nest.
	PostgreSQL = Syntax{database: postgres}
	// MySQL has comments that start with #, needs a space after --, and runs the text of a /*! … */.
	MySQL = Syntax{database: mysql}
)

type database int

const (
	sqlite database = iota
	postgres
	mysql
)

// A Kind is the kind of a token.
type Kind int

// The kinds.
const (
	Blank  Kind = iota // white space or a comment
	Word               // a keyword, a bare name or a number
	Quoted             // a string or a quoted name
	Symbol             // a placeholder such as ?1, or any other byte
)

// Tokens yields the tokens of query, which joined together give query again. A literal or a comment that
// is not closed runs to the end.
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
	case s.database == postgres && (strings.HasPrefix(q, "E'") || strings.HasPrefix(q, "e'")):
		return Quoted, 1 + quotedLength(q[1:], true)
	case isWordByte(c):
		return Word, 1 + lengthWhile(q[1:], func(c byte) bool { return isWordByte(c) || c == '$' })
	case c == '\'' || c == '"' && s.database == mysql:
		return Quoted, quotedLength(q, s.Backslashes)
	case c == '"' || c == '`' && s.database != postgres:
		return Quoted, quotedLength(q, false)
	case c == '[' && s.database == sqlite:
		return Quoted, lengthThrough(q, 1, "]")
	case c == '$' && s.database == postgres:
		if tag := dollarTag(q); tag != "" {
			return Quoted, lengthThrough(q, len(tag), tag)
		}
	case c == '?':
		return Symbol, 1 + lengthWhile(q[1:], isDigit)
	}
	if length := s.commentLength(q); length > 0 {
		return Blank, length
	}
	return Symbol, 1
}

// dollarTag returns the $tag$ or $$ that starts q, or else an empty string. The $1 of an argument is no tag.
func dollarTag(q string) string {
	name := q[1 : 1+lengthWhile(q[1:], isWordByte)]
	if !strings.HasPrefix(q[1+len(name):], "$") || name != "" && isDigit(name[0]) {
		return ""
	}
	return q[:len(name)+2]
}

// commentLength returns the length of the comment that starts q, or 0 if there is none.
func (s Syntax) commentLength(q string) int {
	dashes := strings.HasPrefix(q, "--") && (s.database != mysql || len(q) == 2 || q[2] <= ' ')
	switch {
	case dashes && s.database == postgres:
		return lengthWhile(q, func(c byte) bool { return c != '\n' && c != '\r' })
	case dashes || q[0] == '#' && s.database == mysql:
		return lengthThrough(q, 1, "\n")
	case !strings.HasPrefix(q, "/*"):
		return 0
	case s.database == mysql && (strings.HasPrefix(q, "/*!") || strings.HasPrefix(q, "/*M!")):
		// The server runs what is inside, so only the opening and its version number are skipped.
		opening := strings.IndexByte(q, '!') + 1
		return opening + lengthWhile(q[opening:], isDigit)
	case s.database == postgres:
		return nestedCommentLength(q)
	default:
		return lengthThrough(q, 2, "*/")
	}
}

// nestedCommentLength returns the length of the /* … */ that starts q, in which comments can nest.
func nestedCommentLength(q string) int {
	depth := 1
	for i := 2; i < len(q)-1; i++ {
		switch q[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(q)
}

// quotedLength returns the length of the literal that starts q. A doubled quote does not end it.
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

// lengthThrough searches q for closing, starting at the offset from, and returns the offset just after
// it. If closing is not there, it returns the length of q.
func lengthThrough(q string, from int, closing string) int {
	_, after, _ := strings.Cut(q[from:], closing)
	return len(q) - len(after)
}

// lengthWhile returns how many bytes at the start of q satisfy a condition.
func lengthWhile(q string, holds func(byte) bool) (n int) {
	for n < len(q) && holds(q[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	return isLetter || isDigit(c) || c == '_' || c >= utf8.RuneSelf
}
