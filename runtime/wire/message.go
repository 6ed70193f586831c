package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A Queue is what a spec says of a queue, its consumer aside.
type Queue struct {
	Name           string
	Retention      time.Duration
	MaxMessageSize int
	KeyedByID      bool                // whether one of its messages has the key $id
	Discriminator  string              // the member that holds the tag, on a tagged queue
	Tags           map[string][]string // by the name of the message
}

// A Path leads to a field, through the names of members.
type Path []string

// A Message is what a spec says of the message T.
type Message[T any] struct {
	Name      string
	Fields    Fields[T]
	Key       []Path // empty for the key $id
	KeyFormat string // if set, the key, with {} for each value
	MustMatch []Path

	described atomic.Pointer[shape] // of Fields, from its first use
}

// An Identity tells a duplicate from a new message, and both from a conflict.
type Identity struct {
	Key         string
	Fingerprint string // empty without must_match
}

// CheckSize returns an [*Error] if body is too large for the queue.
func (q *Queue) CheckSize(body []byte) error {
	if len(body) > q.MaxMessageSize {
		return tooLarge(q.MaxMessageSize)
	}
	return nil
}

// A Body is a received body whose tag has been read, ready for one call of [Message.Decode].
type Body struct {
	Tag   string // empty on a queue with one message
	queue *Queue
	codec *Codec
}

// Parse checks that body is a JSON object, and reads its tag.
func (q *Queue) Parse(body []byte) (Body, error) {
	if err := q.CheckSize(body); err != nil {
		return Body{}, err
	}
	c := newCodec(decoding)
	b := Body{queue: q, codec: c}
	if c.load(body); c.err == nil && c.enterObject() && q.Discriminator != "" {
		Required(c, q.Discriminator, &b.Tag, String())
	}
	if err := c.result(); err != nil {
		c.free()
		return Body{}, err
	}
	return b, nil
}

// UnknownTag returns the error for a body whose tag belongs to no message.
func (b Body) UnknownTag() error {
	defer b.codec.free()
	return &Error{
		Path:    formatPath([]step{{b.queue.Discriminator, -1}}),
		Offset:  b.codec.tokens[b.codec.member(b.queue.Discriminator)].start,
		Problem: "unknown tag " + quote(b.Tag),
		kind:    ErrUnknownTag,
	}
}

// Decode checks b and returns its message. The id is the broker's, for the key $id.
func (m *Message[T]) Decode(b Body, id string) (T, Identity, error) {
	c := b.codec
	defer c.free()
	var v T
	if m.Fields(&v, c); c.err != nil {
		return v, Identity{}, c.err
	}
	key, err := m.key(c, b.queue, &v, b.Tag, id)
	if err != nil {
		return v, Identity{}, err
	}
	return v, Identity{key, m.fingerprint(c, &v)}, c.result()
}

// Encode checks v and returns its body.
func (m *Message[T]) Encode(q *Queue, v T) ([]byte, error) {
	body, _, err := m.encode(q, &v)
	return body, err
}

// KeyOf checks v and returns the key that its consumer will claim.
func (m *Message[T]) KeyOf(q *Queue, v T) (string, error) {
	_, key, err := m.encode(q, &v)
	return key, err
}

func (m *Message[T]) encode(q *Queue, v *T) (body []byte, key string, err error) {
	c := newCodec(encoding)
	defer c.free()
	tag, declared, err := m.tag(c, q, v)
	if err != nil {
		return nil, "", err
	}
	c.mode, c.maxSize, c.out = encoding, q.MaxMessageSize, append(c.out[:0], '{')
	if q.Discriminator != "" && !declared {
		Required(c, q.Discriminator, &tag, String())
	}
	m.Fields(v, c)
	c.out = append(c.out, '}')
	c.checkSize()
	if err := c.result(); err != nil {
		return nil, "", err
	}
	body, c.maxSize = bytes.Clone(c.out), 0
	key, err = m.key(c, q, v, tag, "id")
	return body, key, err
}

// tag returns the tag to send v with, and whether v has a field for it. If the message has one
// tag, an empty field is set to it.
func (m *Message[T]) tag(c *Codec, q *Queue, v *T) (tag string, declared bool, err error) {
	if q.Discriminator == "" {
		return "", false, nil
	}
	tags := q.Tags[m.Name]
	if len(tags) == 1 {
		c.fill = tags[0]
	}
	tag = string(m.pick(c, keying, v, Path{q.Discriminator}))
	c.fill, c.err = "", nil
	switch {
	case tag == "" && len(tags) == 1:
		return tags[0], false, nil
	case slices.Contains(tags, tag):
		return tag, true, nil
	}
	return "", true, &Error{
		Path:    formatPath([]step{{q.Discriminator, -1}}),
		Problem: fmt.Sprintf("must be one of this message's tags (%s), not %s", strings.Join(tags, ", "), quote(tag)),
	}
}

// pick returns the canonical form of one field of v, or nothing if it is absent. The result is
// valid until c is used again.
func (m *Message[T]) pick(c *Codec, as mode, v *T, path Path) []byte {
	c.mode, c.want, c.out = as, path, c.out[:0]
	m.Fields(v, c)
	c.want = nil
	return c.out
}
