package jetstream

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Send implements [driver.Sender].
func (b *Broker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	// What is known of the stream may accept a batch, but only a fresh look refuses one: it may have been edited.
	s := b.knownStream(q.Name)
	msgs, err := b.prepare(s, q, batch)
	if err != nil {
		if isRelayed(batch) {
			// The retention of an outbox row is that of the program that wrote it, which may be older or newer
			// than the one that will subscribe. A stream without a max age suits them all.
			q.Retention = 0
		}
		if s, err = b.openStream(ctx, q); err != nil {
			return mark(err)
		}
		if msgs, err = b.prepare(s, q, batch); err != nil {
			return mark(err)
		}
	}
	for _, err := range b.publisher.publish(ctx, msgs) {
		if errors.Is(err, jetstream.ErrNoStreamResponse) || refusalIn(err) != nil {
			b.streams.Delete(q.Name) // it may have been deleted or edited
		}
		if err != nil {
			return mark(fmt.Errorf("the stream %s: %w", s.name, err))
		}
	}
	return nil
}

// isRelayed reports whether a batch comes from the outbox or from a redrive, whose sender cannot be told of a refusal.
func isRelayed(batch []driver.Outgoing) bool {
	for _, m := range batch {
		if m.ID == "" {
			return false
		}
	}
	return len(batch) > 0
}

var errUnknownStream = errors.New("the stream has not been read")

// prepare returns the messages to publish to s, or the reason why s cannot take them.
func (b *Broker) prepare(s *stream, q driver.Queue, batch []driver.Outgoing) ([]*nats.Msg, error) {
	if s == nil {
		return nil, errUnknownStream
	}
	if err := s.fits(q, !isRelayed(batch)); err != nil {
		return nil, err
	}
	msgs := make([]*nats.Msg, len(batch))
	for i, m := range batch {
		msgs[i] = natsMessage(m)
		msgs[i].Subject = s.subject
		if m.Delay > 0 {
			if err := s.schedule(msgs[i], m.Delay, q.Retention); err != nil {
				return nil, err
			}
		}
		if err := b.checkMessage(s, msgs[i]); err != nil {
			return nil, err
		}
	}
	return msgs, nil
}

func natsMessage(m driver.Outgoing) *nats.Msg {
	msg := &nats.Msg{Data: m.Body, Header: natsHeader(m.Header)}
	if m.ID != "" {
		msg.Header.Set(headerID, m.ID)
	}
	return msg
}

// outboxID stands for the id that the outbox will give to a message, which travels in a header.
var outboxID = strings.Repeat("X", 26)

// Check implements [driver.Checker]. It knows the server's max_payload, and the limits of a stream that this
// broker has used in the last minute.
func (b *Broker) Check(q driver.Queue, batch []driver.Outgoing) error {
	s := b.knownStream(q.Name)
	for _, m := range batch {
		if m.ID == "" {
			m.ID = outboxID
		}
		if err := b.checkMessage(s, natsMessage(m)); err != nil {
			return mark(err)
		}
	}
	return nil
}

// checkMessage returns an error if the server, or s unless it is nil, will never accept msg.
func (b *Broker) checkMessage(s *stream, msg *nats.Msg) error {
	for name := range msg.Header {
		if headerSize(nats.Header{name: {""}}) == 0 {
			return rejected("%w: %q cannot be the name of a header", nats.ErrBadHeaderMsg, name)
		}
	}
	headers := headerSize(msg.Header)
	if headers > math.MaxUint16 {
		return rejected("the message has %d bytes of headers, and JetStream takes %d", headers, math.MaxUint16)
	}
	size := int64(headers + len(msg.Data))
	const tooLarge = "%w: the message has %d bytes with its headers, and %s is %d; raise that, or send less"
	if limit := b.link.conn.MaxPayload(); limit > 0 && size > limit {
		return rejected(tooLarge, nats.ErrMaxPayload, size, "the server's max_payload", limit)
	}
	if s == nil {
		return nil
	}
	cause := jetstream.ErrStreamMessageExceedsMaximum
	if limit := int64(s.config.MaxMsgSize); limit > 0 && size > limit {
		return rejected(tooLarge, cause, size, "the max message size of the stream "+s.name, limit)
	}
	if limit := s.config.MaxBytes; limit > 0 && size > limit {
		return rejected(tooLarge, cause, size, "the max bytes of the stream "+s.name, limit)
	}
	return nil
}
