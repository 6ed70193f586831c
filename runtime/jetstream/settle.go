package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The words of the ack protocol.
const ack, nak, extension = "+ACK", "-NAK", "+WPI"

type receipt struct {
	reply   string
	seq     uint64
	stored  time.Time
	epoch   epoch
	settled bool
}

// An epoch is a time in which a sequence number means one message. An ack names only that number,
// so one from an earlier epoch could remove a message that nobody has seen.
type epoch struct {
	created    int64  // a stream that is deleted and made again counts from one
	reconnects uint64 // a server that has crashed can forget its latest numbers
}

func (s *subscription) epoch() epoch { return epoch{s.created.Load(), s.conn.Stats().Reconnects} }

func (s *subscription) Extend(_ context.Context, msgs []*driver.Message) error {
	s.acking.Lock()
	defer s.acking.Unlock()
	for _, m := range msgs {
		if r := m.Receipt.(*receipt); !r.settled {
			if err := s.conn.Publish(r.reply, []byte(extension)); err != nil {
				return fmt.Errorf("jetstream: %w", err)
			}
		}
	}
	return nil
}

// Settle speaks the ack protocol itself, as package jetstream can neither confirm a nak nor repeat
// an ack that may have been lost.
func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	settlements, err := s.current(ctx, settlements)
	if err != nil || len(settlements) == 0 {
		return err
	}
	s.acking.Lock()
	for _, each := range settlements {
		each.Message.Receipt.(*receipt).settled = true
	}
	s.acking.Unlock()

	err = s.tell(ctx, s.verdicts(ctx, settlements))
	unanswered := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded)
	if err == nil || unanswered && s.consumerIsGone(ctx) { // and these deliveries with it
		return nil
	}
	return fmt.Errorf("jetstream: %w", err)
}

// verdicts puts settlements in the server's words. The server counts each delivery, so a shutdown would
// spend attempts, and could spend the last. A message that is handed back is therefore published anew,
// and its old copy acked.
func (s *subscription) verdicts(ctx context.Context, settlements []driver.Settlement) []*nats.Msg {
	var copies []*nats.Msg
	for _, each := range settlements {
		if republished(each) {
			copies = append(copies, s.copyOf(each.Message))
		}
	}
	copied := len(copies) == 0 || s.publish(ctx, s.Queue, copies) == nil // a full stream takes none

	verdicts := make([]*nats.Msg, len(settlements))
	for i, each := range settlements {
		word := nak
		if each.Action == driver.Ack || republished(each) && copied {
			word = ack
		} else if each.Delay > 0 {
			word += fmt.Sprintf(` {"delay": %d}`, each.Delay)
		}
		verdicts[i] = &nats.Msg{Subject: each.Message.Receipt.(*receipt).reply, Data: []byte(word)}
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
	for _, verdict := range verdicts[:len(verdicts)-1] {
		if err := s.conn.PublishMsg(verdict); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.conn.RequestMsgWithContext(ctx, verdicts[len(verdicts)-1])
	return err
}

func (s *subscription) consumerIsGone(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.js.Consumer(ctx, s.stream.name, durable)
	return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
}

// current leaves out each settlement of an earlier epoch whose number does not still mean its
// message. If the server will not say, the message comes again when its lease ends.
func (s *subscription) current(ctx context.Context, all []driver.Settlement) ([]driver.Settlement, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now := s.epoch()
	stream := sync.OnceValues(func() (jetstream.Stream, error) { return s.js.Stream(ctx, s.stream.name) })
	kept := slices.DeleteFunc(slices.Clone(all), func(each driver.Settlement) bool {
		r := each.Message.Receipt.(*receipt)
		if r.epoch == now {
			return false
		}
		stream, err := stream()
		if err != nil {
			return true
		}
		m, err := stream.GetMsg(ctx, r.seq)
		return err != nil || !m.Time.Equal(r.stored)
	})
	if !s.conn.IsConnected() || s.epoch() != now { // the application's own connection would keep the acks for the next epoch
		return nil, errOutOfReach
	}
	return kept, nil
}

func republished(s driver.Settlement) bool { return s.Action == driver.HandBack && s.Delay == 0 }

func (s *subscription) copyOf(m *driver.Message) *nats.Msg {
	h := natsHeader(m.Header)
	h.Set(headerID, m.ID)
	h.Set(headerAttempts, strconv.Itoa(m.Attempt-1))
	h.Set(headerSent, m.Timestamp.Format(time.RFC3339Nano))
	h.Set(jetstream.MsgIDHeader, m.Receipt.(*receipt).reply) // one copy, however often this is tried
	return &nats.Msg{Subject: s.stream.subject, Data: m.Body, Header: h}
}
