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
			if err := s.conn.Publish(r.reply, []byte("+WPI")); err != nil {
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
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s.acking.Lock()
	for _, each := range settlements {
		each.Message.Receipt.(*receipt).settled = true
	}
	s.acking.Unlock()

	// The server counts each delivery, so a shutdown would spend attempts, and could spend the last.
	// A message that is handed back is therefore published anew, and its old copy acked.
	var copies []*nats.Msg
	for _, each := range settlements {
		if republished(each) {
			copies = append(copies, s.copyOf(each.Message))
		}
	}
	copied := len(copies) == 0 || s.publish(ctx, s.Queue, copies) == nil // a full stream takes none

	for i := 0; i < len(settlements) && err == nil; i++ {
		each := settlements[i]
		reply, verdict := each.Message.Receipt.(*receipt).reply, []byte("-NAK")
		if each.Action == driver.Ack || republished(each) && copied {
			verdict = []byte("+ACK")
		} else if each.Delay > 0 {
			verdict = fmt.Appendf(verdict, ` {"delay": %d}`, each.Delay)
		}
		if i < len(settlements)-1 {
			err = s.conn.Publish(reply, verdict)
		} else { // the server takes them in order, so its reply to the last confirms all
			_, err = s.conn.RequestWithContext(ctx, reply, verdict)
		}
	}
	if errors.Is(err, nats.ErrNoResponders) {
		if _, gone := s.js.Consumer(ctx, s.stream.name, durable); errors.Is(gone, jetstream.ErrConsumerNotFound) || errors.Is(gone, jetstream.ErrStreamNotFound) {
			return nil // and these deliveries with it
		}
	}
	if err != nil {
		return fmt.Errorf("jetstream: %w", err)
	}
	return nil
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
