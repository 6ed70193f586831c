package wire

import "fmt"

// This file has the methods with which a Codec writes JSON.

// open starts to write an object or an array. It fails, and reports false, if that would nest too deep.
func (c *Codec) open(bracket byte) bool {
	if len(c.path) >= maxDepth {
		c.err = &Error{Problem: "the body " + tooDeep}
		return false
	}
	c.out = append(c.out, bracket)
	return true
}

// writeComma writes a comma, unless the open object or array is still empty.
func (c *Codec) writeComma() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

// writeName starts a member of the open object.
func (c *Codec) writeName(name string) {
	c.writeComma()
	c.out = append(appendQuoted(c.out, name), ':')
}

// writeText writes a JSON string, or for a key the bare text.
func (c *Codec) writeText(s string) {
	if c.mode == keying {
		c.out = append(c.out, s...)
	} else {
		c.out = appendQuoted(c.out, s)
	}
}

// checkSize fails once the output is too large, so that a huge value is refused before all of it is written.
func (c *Codec) checkSize() {
	if c.maxSize > 0 && len(c.out) > c.maxSize && c.err == nil {
		c.err = tooLarge(c.maxSize)
	}
}

func tooLarge(limit int) *Error {
	return &Error{Problem: fmt.Sprintf("the body is larger than the queue's limit of %d bytes", limit)}
}
