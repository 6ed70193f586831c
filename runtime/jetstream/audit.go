package jetstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The server stores a stream and its consumer's position apart, and after a crash they can disagree.
// Versions before 2.14 then leave confirmed messages undelivered and report nothing, and from 2.10
// on they delete those at their next start. A new consumer starts from what the stream holds.

const (
	auditEvery = 5 * time.Second
	// starvedAfter is the number of empty pulls after which a waiting message is a symptom.
	starvedAfter = 3
)

// A symptom is a message that the consumer will not deliver. The zero value is none.
type symptom struct {
	what string // with a %d for seq
	seq  uint64
}

const (
	// The stream has forgotten its latest numbers, and gives them to new messages.
	ahead = "the consumer is at number %d, past the end of the stream"
	// Either that has happened, or the stream has forgotten that it removed an acked message.
	passedOver = "message %d is still in the stream, and the consumer has passed it"
	// The consumer has forgotten acks. Version 2.9 ends a pull for each removed message that it awaits.
	starved = "message %d waits, and pulls come back empty"
)

type auditor struct {
	sync.Mutex
	due            time.Time
	reconnects     uint64
	seen, repaired symptom
}

// audit looks for a symptom if it is time to, and then makes the consumer anew. It says so in an
// error, for the log. The caller's latest pulls were empty, so many of them.
func (s *subscription) audit(ctx context.Context, empty int) error {
	a, reconnects := &s.auditor, s.epoch().reconnects
	a.Lock()
	defer a.Unlock()
	if time.Now().Before(a.due) && reconnects == a.reconnects {
		return nil
	}
	// Messages flow between audits, also if each one fails.
	pause := auditEvery
	defer func() { a.due, a.reconnects = time.Now().Add(pause), reconnects }()

	consumer, err := s.restore(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout) // a shutdown must not leave a repair half done
	defer cancel()
	found, err := s.examine(ctx, consumer, empty)
	if err != nil {
		return fmt.Errorf("jetstream: the stream %s: %w", s.stream.name, err)
	}
	before := a.seen
	a.seen = found
	switch {
	case found == symptom{}:
		return nil
	case found.what != ahead && found != before: // an ack or a delivery may be on its way
		pause = pullWait
		return nil
	}

	problem := fmt.Sprintf("jetstream: the stream %s and its consumer disagree, as after a crash of the server: "+found.what, s.stream.name, found.seq)
	if found == a.repaired { // doing it again and again would keep all messages at their first attempt
		return errors.New(problem + "; a new consumer has not helped")
	}
	if err := s.js.DeleteConsumer(ctx, s.stream.name, durable); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("%s; delete the consumer %s, as qgen cannot: %w", problem, durable, err)
	}
	a.repaired = found
	if _, err := s.js.CreateConsumer(ctx, s.stream.name, consumer.Config); err != nil {
		s.suspect.Store(true) // the next fetch creates it, unless another process has
	}
	return errors.New(problem + "; the consumer is made anew, so all that the stream holds is delivered again, from attempt 1")
}

// examine compares the stream with what the consumer was a moment ago.
func (s *subscription) examine(ctx context.Context, c *jetstream.ConsumerInfo, empty int) (symptom, error) {
	stream, err := s.js.Stream(ctx, s.stream.name)
	if err != nil {
		return symptom{}, err
	}
	// first finds the first message in [from, to]. Those that are delayed have another subject.
	first := func(what string, from, to uint64) (symptom, error) {
		m, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(s.stream.subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && m.Sequence > to {
			return symptom{}, nil
		} else if err != nil {
			return symptom{}, err
		}
		return symptom{what, m.Sequence}, nil
	}
	state := stream.CachedInfo().State
	if c.Delivered.Stream > state.LastSeq {
		return symptom{ahead, c.Delivered.Stream}, nil
	}
	if state.Msgs > 0 && state.FirstSeq <= c.AckFloor.Stream {
		if found, err := first(passedOver, state.FirstSeq, c.AckFloor.Stream); found != (symptom{}) || err != nil {
			return found, err
		}
	}
	if empty >= starvedAfter && !c.Paused && c.Delivered.Stream < state.LastSeq {
		return first(starved, c.Delivered.Stream+1, state.LastSeq)
	}
	return symptom{}, nil
}
