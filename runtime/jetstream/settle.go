package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The words of the ack protocol.
const ack, nak, extension = "+ACK", "-NAK", "+WPI"

func delayedNak(delay time.Duration) []byte { return fmt.Appendf(nil, `%s {"delay": %d}`, nak, delay) }

type receipt struct {
	reply   string
	seq     uint64
	stored  time.Time
	epoch   epoch
	renewed bool // whether it arrived so late that its lease was started again
	settled bool
}

// An epoch is a time in which a sequence number means one message. An ack names only that number,
// so one from an earlier epoch could remove a message that nobody has seen.
type epoch struct {
	created    int64  // a stream that is deleted and made again counts from one
	reconnects uint64 // a server that has crashed can forget its latest numbers
}

func (s *subscription) epoch() epoch {
	return epoch{s.stream.Load().created, s.broker.link.reconnects()}
}

func (s *subscription) Extend(_ context.Context, msgs []*driver.Message) error {
	l := s.broker.link
	if err := l.connected(); err != nil {
		return mark(err)
	}
	s.acking.Lock()
	defer s.acking.Unlock()
	for _, m := range msgs {
		if r := m.Receipt.(*receipt); !r.settled {
			if err := l.conn.Publish(r.reply, []byte(extension)); err != nil {
				return mark(l.explain(err))
			}
		}
	}
	return nil
}

// Settle speaks the ack protocol itself, as package jetstream can neither confirm a nak nor repeat
// an ack that may have been lost.
func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	rest, e, err := s.current(ctx, settlements)
	if err != nil {
		return mark(err)
	}
	// Copies take time on a slow link. They go in parts, and the leases of the other messages are kept meanwhile.
	for len(rest) > 0 {
		var part []driver.Settlement
		part, rest = cutPart(rest)
		if len(rest) > 0 {
			if err := s.Extend(ctx, messagesOf(rest)); err != nil {
				return err
			}
		}
		err := s.settlePart(ctx, part, e)
		if isAny(err, nats.ErrNoResponders, errNoAnswer) && s.consumerIsGone(ctx) { // and these deliveries with it
			return nil
		}
		if err != nil {
			return mark(fmt.Errorf("the consumer %s of the stream %s: %w", durable, s.stream.Load().name, err))
		}
	}
	return nil
}

// cutPart splits off the settlements that need no copy, and as many others as make one batch to send.
func cutPart(all []driver.Settlement) (part, rest []driver.Settlement) {
	bytes := 0
	for _, each := range all {
		if republished(each) {
			size := len(each.Message.Body)
			if bytes > 0 && bytes+size > driver.MaxBatchBytes {
				rest = append(rest, each)
				continue
			}
			bytes += size
		}
		part = append(part, each)
	}
	return part, rest
}

func messagesOf(settlements []driver.Settlement) []*driver.Message {
	msgs := make([]*driver.Message, len(settlements))
	for i, each := range settlements {
		msgs[i] = each.Message
	}
	return msgs
}

func (s *subscription) settlePart(ctx context.Context, part []driver.Settlement, e epoch) error {
	verdicts := s.verdicts(ctx, part)
	if s.epoch() != e {
		return errEpochEnded
	}
	s.acking.Lock()
	for _, each := range part {
		each.Message.Receipt.(*receipt).settled = true
	}
	s.acking.Unlock()
	return s.tell(ctx, verdicts)
}

var errEpochEnded = errors.New("the connection was lost, or the stream was recreated, while messages were settled")

// verdicts puts settlements in the server's words. The server counts each delivery, so a shutdown would
// spend attempts, and could spend the last. A message that is handed back is therefore published again,
// and its old copy acked.
func (s *subscription) verdicts(ctx context.Context, settlements []driver.Settlement) []*nats.Msg {
	verdicts := make([]*nats.Msg, len(settlements))
	var copies, ofCopies []*nats.Msg
	for i, each := range settlements {
		verdicts[i] = &nats.Msg{Subject: each.Message.Receipt.(*receipt).reply, Data: []byte(nak)}
		switch {
		case each.Action == driver.Ack:
			verdicts[i].Data = []byte(ack)
		case each.Delay > 0:
			verdicts[i].Data = delayedNak(each.Delay)
		case republished(each):
			copies, ofCopies = append(copies, s.copyOf(each.Message)), append(ofCopies, verdicts[i])
		}
	}
	for i, err := range s.broker.publisher.publish(ctx, copies) {
		if err == nil { // a full stream takes no copy, and its headers can make one too large
			ofCopies[i].Data = []byte(ack)
		}
	}
	return verdicts
}

// tell waits for the reply to the last verdict, which shows that the server has all, as it takes them
// in order. A crash or a new leader can still forget some, and those messages come again.
//
// The last is never an ack. The server does not answer one for a message past the consumer's
// position, which a crash or a repair sets back, and only a fetch moves on. It always answers an
// extension, which does nothing to a message that has been acked.
func (s *subscription) tell(ctx context.Context, verdicts []*nats.Msg) error {
	if last := verdicts[len(verdicts)-1]; string(last.Data) == ack {
		verdicts = append(verdicts, &nats.Msg{Subject: last.Subject, Data: []byte(extension)})
	}
	l, last := s.broker.link, verdicts[len(verdicts)-1]
	if err := l.connected(); err != nil { // after a wait for the connection, the numbers may mean other messages
		return err
	}
	return l.do(ctx, request{subject: last.Subject}, func(ctx context.Context) error {
		for _, verdict := range verdicts[:len(verdicts)-1] {
			if err := l.conn.PublishMsg(verdict); err != nil {
				return err
			}
		}
		_, err := l.conn.RequestMsgWithContext(ctx, last)
		return err
	})
}

func (s *subscription) consumerIsGone(ctx context.Context) bool {
	_, err := s.broker.findConsumer(ctx, s.stream.Load().name)
	return isAny(err, jetstream.ErrConsumerNotFound, jetstream.ErrStreamNotFound)
}

// current returns the present epoch, and the settlements that can be sent in it. It leaves out each one of an
// earlier epoch whose number does not still mean its message. If the server will not say, the message comes again
// when its lease ends.
func (s *subscription) current(ctx context.Context, all []driver.Settlement) ([]driver.Settlement, epoch, error) {
	now := s.epoch()
	findStream := sync.OnceValues(func() (jetstream.Stream, error) {
		return s.broker.findStream(ctx, s.stream.Load().name)
	})
	var kept []driver.Settlement
	var failure error // after one, no other message is read, as each would fail as slowly
	for _, each := range all {
		r := each.Message.Receipt.(*receipt)
		if r.epoch == now {
			kept = append(kept, each)
			continue
		}
		if failure != nil {
			continue
		}
		stream, err := findStream()
		if err != nil {
			failure = err
			continue
		}
		stored, err := s.readMessage(ctx, stream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, r.seq)
		})
		switch {
		case err == nil && stored.Time.Equal(r.stored):
			kept = append(kept, each)
		case err != nil && !errors.Is(err, jetstream.ErrMsgNotFound):
			failure = err
		}
	}
	if errors.Is(failure, errNotConnected) || failure != nil && ctx.Err() != nil {
		return nil, now, failure
	}
	if err := s.broker.link.connected(); err != nil {
		return nil, now, err
	}
	if s.epoch() != now {
		return nil, now, errEpochEnded
	}
	return kept, now, nil
}

func republished(s driver.Settlement) bool { return s.Action == driver.HandBack && s.Delay == 0 }

func (s *subscription) copyOf(m *driver.Message) *nats.Msg {
	h := natsHeader(m.Header)
	h.Set(headerID, m.ID)
	h.Set(headerAttempts, strconv.Itoa(m.Attempt-1))
	h.Set(headerSent, m.Timestamp.Format(time.RFC3339Nano))
	h.Set(jetstream.MsgIDHeader, m.Receipt.(*receipt).reply) // one copy, however often this is tried
	return &nats.Msg{Subject: s.stream.Load().subject, Data: m.Body, Header: h}
}
