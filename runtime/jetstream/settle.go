package jetstream

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A client answers a delivery by sending one of these bodies to the delivery's reply subject.
// This package calls any of them an ack message.
const (
	ackBody    = "+ACK" // removes the message
	nakBody    = "-NAK" // has it delivered again
	extendBody = "+WPI" // starts its lease again
)

// delayedNak returns the body that has a message delivered again after delay.
func delayedNak(delay time.Duration) []byte {
	return fmt.Appendf(nil, `%s {"delay": %d}`, nakBody, delay)
}

// Extend implements [driver.Subscription].
func (s *subscription) Extend(_ context.Context, msgs []*driver.Message) error {
	if err := s.conn.checkConnected(); err != nil {
		return mark(err)
	}
	s.ackMu.Lock()
	defer s.ackMu.Unlock()
	for _, m := range msgs {
		r := receiptOf(m)
		if r.settled {
			continue
		}
		if err := s.conn.nats.Publish(r.reply, []byte(extendBody)); err != nil {
			return mark(s.conn.translate(err))
		}
	}
	return nil
}

// Settle implements [driver.Subscription]. It sends the ack messages itself, because nats.go can neither
// confirm a nak nor repeat an ack that may have been lost.
func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	now := s.epoch()
	rest, err := s.dropStale(ctx, settlements, now)
	if err != nil {
		return mark(err)
	}

	// Copies take time on a slow link. They go in parts, and the other messages' leases are extended meanwhile.
	for len(rest) > 0 {
		var part []driver.Settlement
		part, rest = cutPart(rest)
		if len(rest) > 0 {
			if err := s.Extend(ctx, messagesOf(rest)); err != nil {
				return err
			}
		}

		err := s.settlePart(ctx, part, now)
		if isAny(err, nats.ErrNoResponders, errNoAnswer) && s.consumerIsGone(ctx) {
			return nil // The deliveries are gone with their consumer.
		}
		if err != nil {
			return s.consumerError(err)
		}
	}
	return nil
}

func messagesOf(settlements []driver.Settlement) []*driver.Message {
	msgs := make([]*driver.Message, len(settlements))
	for i, each := range settlements {
		msgs[i] = each.Message
	}
	return msgs
}

// settlePart settles deliveries whose sequence numbers are valid in the epoch e.
func (s *subscription) settlePart(ctx context.Context, part []driver.Settlement, e epoch) error {
	acks := make([]*nats.Msg, len(part))
	for i, each := range part {
		acks[i] = ackMessage(each)
	}
	for _, i := range s.publishCopies(ctx, part) {
		acks[i].Data = []byte(ackBody) // The copy has taken this message's place.
	}
	if s.epoch() != e {
		return errEpochEnded
	}

	s.ackMu.Lock()
	for _, each := range part {
		receiptOf(each.Message).settled = true
	}
	s.ackMu.Unlock()
	return s.sendAcks(ctx, acks)
}

// ackMessage returns the ack message that settles a delivery of which no copy is published.
func ackMessage(s driver.Settlement) *nats.Msg {
	msg := &nats.Msg{Subject: receiptOf(s.Message).reply}
	switch {
	case s.Action == driver.Ack:
		msg.Data = []byte(ackBody)
	case s.Delay > 0:
		msg.Data = delayedNak(s.Delay)
	default:
		msg.Data = []byte(nakBody)
	}
	return msg
}

// sendAcks sends ack messages, and waits for the reply to the last. That reply shows that the server has them all, as
// it reads them in order. A crash or a new leader can still forget some, and those messages are delivered again.
func (s *subscription) sendAcks(ctx context.Context, acks []*nats.Msg) error {
	last := acks[len(acks)-1]
	earlier := acks[:len(acks)-1]
	if string(last.Data) == ackBody {
		// The server does not reply to an ack for a message past the consumer's position. A crash or a repair sets
		// that position back, and only a fetch moves it on. So an extension is sent last: the server always replies
		// to that, and it does nothing to a message that has been acked.
		earlier = acks
		last = &nats.Msg{Subject: last.Subject, Data: []byte(extendBody)}
	}

	// This must not wait for the connection: after a reconnect, the sequence numbers may mean other messages.
	if err := s.conn.checkConnected(); err != nil {
		return err
	}
	return s.conn.do(ctx, request{subject: last.Subject}, func(ctx context.Context) error {
		for _, msg := range earlier {
			if err := s.conn.nats.PublishMsg(msg); err != nil {
				return err
			}
		}
		_, err := s.conn.nats.RequestMsgWithContext(ctx, last)
		return err
	})
}

func (s *subscription) consumerIsGone(ctx context.Context) bool {
	_, err := s.api.findConsumer(ctx, s.stream.Load().name)
	return isAny(err, jetstream.ErrConsumerNotFound, jetstream.ErrStreamNotFound)
}
