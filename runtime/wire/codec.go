package wire

import (
	"bytes"
	"fmt"
	"sync"
)

// A Type moves values of the Go type T to and from the wire, and checks them on the way.
type Type[T any] interface {
	// Code reads into *v or writes it, whichever c is doing.
	Code(c *Codec, v *T)
}

type mode int

const (
	decoding       mode = iota
	encoding            // JSON, with values as the user wrote them
	fingerprinting      // JSON, with canonical values
	keying              // one canonical scalar, without quotes
	describing          // no values, only the shape of the types
)

// A Codec is one walk over the fields of a message. It stops at the first error.
type Codec struct {
	mode    mode
	path    []step
	err     *Error
	unknown *Error // a value outside a closed enum, which counts only if nothing else is wrong

	body   []byte
	tokens []token
	at     int // the token being decoded
	hint   int // the member that follows the last one found

	out     []byte
	maxSize int    // of out, or 0
	want    Path   // what is left of the way to the only value to write
	fill    string // replaces that value if it is an empty string

	written   []token // of out, for a fingerprint
	describer *describer
}

var codecs = sync.Pool{New: func() any { return new(Codec) }}

func newCodec(m mode) *Codec {
	c := codecs.Get().(*Codec)
	c.mode = m
	return c
}

func (c *Codec) free() {
	clear(c.tokens)
	clear(c.written)
	*c = Codec{path: c.path[:0], tokens: c.tokens[:0], out: c.out[:0], written: c.written[:0]}
	codecs.Put(c)
}

// load readies c to decode body.
func (c *Codec) load(body []byte) {
	c.body = body
	if c.tokens, c.err = tokenize(c.tokens, body, maxDepth); c.err != nil {
		c.err.Problem = "the body " + c.err.Problem
	}
}

// result returns the outcome of the walk.
func (c *Codec) result() error {
	switch {
	case c.err != nil:
		return c.err
	case c.unknown != nil:
		return c.unknown
	}
	return nil
}

func (c *Codec) newError(format string, args ...any) *Error {
	e := &Error{Path: formatPath(c.path), Problem: fmt.Sprintf(format, args...)}
	if e.Path == "" {
		e.Problem = "the body " + e.Problem
	}
	if c.mode == decoding {
		e.Offset = c.tokens[c.at].start
	}
	return e
}

func (c *Codec) fail(format string, args ...any) {
	if c.err == nil {
		c.err = c.newError(format, args...)
	}
}

// checking reports whether rules apply. Keys and fingerprints are made of checked values.
func (c *Codec) checking() bool { return c.mode <= encoding && c.err == nil }

// expect returns the current token if it is of the given kind.
func (c *Codec) expect(kind byte, what string) (*token, bool) {
	t := &c.tokens[c.at]
	if t.kind != kind {
		c.fail("must be %s, not %s", what, t.describe())
	}
	return t, t.kind == kind
}

// enterObject checks that the current token is an object in which no name repeats.
func (c *Codec) enterObject() bool {
	object, ok := c.expect('{', "an object")
	if !ok {
		return false
	}
	const few = 16 // up to here, comparing each pair beats a map
	var seen map[string]bool
	for i, n := c.at+1, 0; i < object.next; i, n = c.tokens[i+1].next, n+1 {
		name := c.tokens[i].text
		repeats := c.memberAmongFirst(name, min(n, few))
		if n >= few {
			if seen == nil {
				seen = map[string]bool{}
			}
			repeats = repeats || seen[string(name)]
			seen[string(name)] = true
		}
		if repeats {
			c.fail("has the member %s twice", quote(string(name)))
			return false
		}
	}
	c.hint = c.at + 1
	return true
}

func (c *Codec) memberAmongFirst(name []byte, n int) bool {
	for i := c.at + 1; n > 0; i, n = c.tokens[i+1].next, n-1 {
		if bytes.Equal(c.tokens[i].text, name) {
			return true
		}
	}
	return false
}

// member returns the index of the named member's value in the current object, or 0 if it is
// absent or null.
func (c *Codec) member(name string) int {
	if at := c.find(name); at > 0 && c.tokens[at].kind != 'n' {
		return at
	}
	return 0
}

// find is member, but also finds a null. Members mostly come in the order of the fields, so the
// search starts at the hint.
func (c *Codec) find(name string) int {
	for _, span := range [2][2]int{{c.hint, c.tokens[c.at].next}, {c.at + 1, c.hint}} {
		for i := span[0]; i < span[1]; i = c.tokens[i+1].next {
			if string(c.tokens[i].text) == name {
				return i + 1
			}
		}
	}
	return 0
}

// open starts to write an object or array.
func (c *Codec) open(bracket byte) bool {
	if len(c.path) >= maxDepth {
		c.err = &Error{Problem: "the body " + tooDeep}
		return false
	}
	c.out = append(c.out, bracket)
	return true
}

// comma separates what comes next from what the open object or array holds already.
func (c *Codec) comma() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

func (c *Codec) writeName(name string) {
	c.comma()
	c.out = append(appendQuoted(c.out, name), ':')
}

func (c *Codec) writeText(s string) {
	if c.mode == keying {
		c.out = append(c.out, s...)
	} else {
		c.out = appendQuoted(c.out, s)
	}
}

// checkSize fails once the output is too large, so that a huge value is refused without being written.
func (c *Codec) checkSize() {
	if c.maxSize > 0 && len(c.out) > c.maxSize && c.err == nil {
		c.err = tooLarge(c.maxSize)
	}
}

func tooLarge(limit int) *Error {
	return &Error{Problem: fmt.Sprintf("the body is larger than the queue's limit of %d bytes", limit)}
}

// descend codes the value one step down. When decoding, that value is the token at.
func descend[T any, W Type[T]](c *Codec, s step, at int, v *T, t W) {
	parent := c.at
	c.path, c.at = append(c.path, s), at
	t.Code(c, v)
	c.path, c.at = c.path[:len(c.path)-1], parent
	if c.mode == decoding {
		c.hint = c.tokens[at].next
	}
	c.checkSize()
}
