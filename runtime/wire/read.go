package wire

import "bytes"

// This file has the methods with which a Codec reads the tokens of a body.

// load splits body into tokens, and makes the whole body the current value.
func (c *Codec) load(body []byte) {
	c.body = body
	c.tokens, c.err = tokenize(c.tokens, body, maxDepth)
	if c.err != nil {
		c.err.Problem = "the body " + c.err.Problem
	}
}

// expect returns the current token, and reports whether it has the given kind. If it does not, the
// walk fails with "must be <what>".
func (c *Codec) expect(kind byte, what string) (*token, bool) {
	t := &c.tokens[c.at]
	if t.kind != kind {
		c.fail("must be %s, not %s", what, t.describe())
	}
	return t, t.kind == kind
}

// fewMembers is the number of members up to which comparing each pair of names is faster than a map.
const fewMembers = 16

// enterObject checks that the current token is an object in which no name repeats.
func (c *Codec) enterObject() bool {
	object, ok := c.expect(kindObject, "an object")
	if !ok {
		return false
	}

	var laterNames map[string]bool // the names after the first fewMembers
	count := 0
	for i := c.at + 1; i < object.next; i = c.tokens[i+1].next {
		name := c.tokens[i].text
		repeats := c.isAmongFirstNames(name, min(count, fewMembers))
		if count >= fewMembers {
			if laterNames == nil {
				laterNames = map[string]bool{}
			}
			repeats = repeats || laterNames[string(name)]
			laterNames[string(name)] = true
		}
		if repeats {
			c.fail("has the member %s twice", quote(string(name)))
			return false
		}
		count++
	}

	c.nextMember = c.at + 1
	return true
}

// isAmongFirstNames reports whether one of the first n members of the current object has the given name.
func (c *Codec) isAmongFirstNames(name []byte, n int) bool {
	i := c.at + 1
	for range n {
		if bytes.Equal(c.tokens[i].text, name) {
			return true
		}
		i = c.tokens[i+1].next
	}
	return false
}

// findMember returns the index of the value of a member of the current object, or 0 if it is absent.
// Members mostly come in the order of the fields, so the search starts at c.nextMember and wraps around.
func (c *Codec) findMember(name string) int {
	if at := c.findMemberBetween(name, c.nextMember, c.tokens[c.at].next); at > 0 {
		return at
	}
	return c.findMemberBetween(name, c.at+1, c.nextMember)
}

// findMemberBetween searches the members whose tokens have indexes from start up to, but not including, end.
func (c *Codec) findMemberBetween(name string, start, end int) int {
	for i := start; i < end; i = c.tokens[i+1].next {
		if string(c.tokens[i].text) == name {
			return i + 1
		}
	}
	return 0
}

// bodyHas reports whether c is decoding an object that has the named member, with a value other than null.
func (c *Codec) bodyHas(name string) bool {
	if c.mode != decoding || c.err != nil {
		return false
	}
	at := c.findMember(name)
	return at > 0 && c.tokens[at].kind != kindNull
}
