package wire

import (
	"slices"
	"time"
)

// A Queue holds the settings that a spec gives a queue, without those of its consumer.
// A tagged queue carries several kinds of message, and a member of each body holds a tag that names the kind.
type Queue struct {
	Name           string
	Retention      time.Duration
	MaxMessageSize int                 // in bytes
	KeyedByID      bool                // whether one of its messages has the key $id
	Discriminator  string              // the name of the member that holds the tag; empty unless the queue is tagged
	Tags           map[string][]string // the tags of each message, by the message's name
	Order          *Order              // nil unless the queue has order_by
	NewestWins     *NewestWins         // nil unless the queue's consumer has newest_wins

	Cancellable bool        // whether a delayed message can be taken back by its key
	Messages    []KeyReader // the messages of a cancellable queue, for the key of a raw body; otherwise nil
}

// hasTag reports whether one of the queue's messages has the tag.
func (q *Queue) hasTag(tag string) bool {
	for _, tags := range q.Tags {
		if slices.Contains(tags, tag) {
			return true
		}
	}
	return false
}

// CheckSize returns an [*Error] if body is too large for the queue.
func (q *Queue) CheckSize(body []byte) error {
	if len(body) > q.MaxMessageSize {
		return tooLarge(q.MaxMessageSize)
	}
	return nil
}

// A Body is a received body whose tag has been read. It can be used once, for either [Message.Decode]
// or [Body.UnknownTag].
type Body struct {
	Tag   string // empty unless the queue is tagged
	queue *Queue
	codec *Codec
}

// Parse checks that body is a JSON object, and reads its tag.
func (q *Queue) Parse(body []byte) (Body, error) {
	if err := q.CheckSize(body); err != nil {
		return Body{}, err
	}

	c := newCodec(decoding)
	parsed := Body{queue: q, codec: c}
	c.load(body)
	isObject := c.err == nil && c.enterObject()
	if isObject && q.Discriminator != "" {
		Required(c, q.Discriminator, &parsed.Tag, String())
	}

	if err := c.result(); err != nil {
		c.free()
		return Body{}, err
	}
	return parsed, nil
}

// UnknownTag returns the error for a body whose tag belongs to no message.
func (b Body) UnknownTag() error {
	defer b.codec.free()
	tagAt := b.codec.findMember(b.queue.Discriminator)
	return &Error{
		Path:    Path{b.queue.Discriminator}.describe(),
		Offset:  b.codec.tokens[tagAt].start,
		Problem: "unknown tag " + quote(b.Tag),
		kind:    ErrUnknownTag,
	}
}
