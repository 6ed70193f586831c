package jetstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The server stores a stream and its consumer's position apart, and after a crash they can disagree.
// Versions before 2.14 then leave confirmed messages undelivered, and tell no client. A new consumer
// starts from what the stream holds.

const (
	auditEvery = 5 * time.Second
	// auditPatience is the pause after a request that is not permitted or gets no answer.
	auditPatience = 5 * time.Minute
	// starvedAfter is the number of empty pulls after which a waiting message is a symptom.
	starvedAfter = 3
)

// A symptom says why a message will not be delivered. Its numbers tell a lasting state from an ack
// or a delivery that is on its way.
type symptom string

type auditor struct {
	sync.Mutex
	due            time.Time
	nextListing    time.Time // when delayed messages are next checked
	reconnects     uint64
	seen, repaired symptom
}

type remedy int

const (
	none remedy = iota
	lookAgain
	remake
	// giveUp follows a remake that has not helped. More would keep all messages at their first attempt.
	giveUp
)

// decide acts on a symptom that it is given twice in a row.
func (a *auditor) decide(found symptom) remedy {
	before := a.seen
	switch a.seen = found; {
	case found == "":
		a.repaired = ""
		return none
	case found != before:
		return lookAgain
	case found == a.repaired:
		return giveUp
	}
	return remake
}

// audit looks for a symptom if it is time to, and tells the log of a repair in an error.
func (s *subscription) audit(ctx context.Context, emptyPulls int) (err error) {
	a := &s.auditor
	a.Lock()
	defer a.Unlock()
	if reconnects := s.epoch().reconnects; reconnects != a.reconnects {
		a.reconnects, a.repaired = reconnects, ""
	} else if time.Now().Before(a.due) {
		return nil
	}
	pause := auditEvery // counted from the end, so that messages flow between audits that fail
	defer func() { a.due = time.Now().Add(pause) }()

	consumer, err := s.restore(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if isAny(err, nats.ErrPermissionViolation, errNoAnswer) {
			pause = auditPatience
		}
	}()
	name := s.stream.Load().name
	found, err := s.examine(ctx, consumer, emptyPulls)
	if err != nil {
		return fmt.Errorf("check the stream %s: %w", name, err)
	}
	problem := fmt.Sprintf("the stream %s and its consumer disagree, as after a crash or a backup of the server: %s",
		name, found)
	switch a.decide(found) {
	case lookAgain:
		pause = pullWait
	case giveUp:
		return misconfigured("%s; a new consumer has not helped", problem)
	case remake:
		if err := s.remake(ctx); err != nil {
			return fmt.Errorf("%s; the consumer %s must be recreated: %w", problem, durable, err)
		}
		a.repaired = found
		return errors.New(problem +
			"; the consumer was recreated, so all that the stream holds is delivered again, from attempt 1")
	}
	return s.rescheduleOverdue(ctx)
}

func (s *subscription) remake(ctx context.Context) error {
	// A shutdown must not leave it half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*requestTimeout)
	defer cancel()
	name := s.stream.Load().name
	deletion := request{subject: apiPrefix + "CONSUMER.DELETE." + name}
	err := s.broker.link.do(ctx, deletion, func(ctx context.Context) error {
		return s.broker.js.DeleteConsumer(ctx, name, durable)
	})
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("CONSUMER.DELETE: %w", err)
	}
	_, err = s.restore(ctx)
	return err
}

// listSubjects reads the stream, with the number of its messages on each subject that fits filter.
func (s *subscription) listSubjects(
	ctx context.Context, filter string,
) (jetstream.Stream, *jetstream.StreamInfo, error) {
	name := s.stream.Load().name
	stream, err := s.broker.findStream(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	info, err := ask(ctx, s.broker.link, "STREAM.INFO."+name, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	})
	return stream, info, err
}

// readMessage calls get, which reads one message of stream.
func (s *subscription) readMessage(
	ctx context.Context, stream jetstream.Stream, get func(context.Context) (*jetstream.RawStreamMsg, error),
) (*jetstream.RawStreamMsg, error) {
	operation := "STREAM.MSG.GET."
	if stream.CachedInfo().Config.AllowDirect {
		operation = "DIRECT.GET."
	}
	return ask(ctx, s.broker.link, operation+s.stream.Load().name, get)
}

// examine compares the stream with what the consumer was a moment ago.
func (s *subscription) examine(ctx context.Context, c *jetstream.ConsumerInfo, emptyPulls int) (symptom, error) {
	subject := s.stream.Load().subject
	stream, info, err := s.listSubjects(ctx, subject) // delayed messages are in the stream too, on other subjects
	if err != nil {
		return "", err
	}
	state, stored := info.State, info.State.Subjects[subject]
	firstBetween := func(from, to uint64, what string) (symptom, error) {
		if stored == 0 || from > to {
			return "", nil
		}
		m, err := s.readMessage(ctx, stream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
		})
		switch {
		case err == nil && m.Sequence <= to:
			return symptom(fmt.Sprintf("message %d %s", m.Sequence, what)), nil
		case err == nil || errors.Is(err, jetstream.ErrMsgNotFound):
			return "", nil
		default:
			return "", fmt.Errorf("STREAM.MSG.GET: %w", err)
		}
	}

	// The stream has forgotten its latest numbers, and will give them to new messages.
	if at := max(c.Delivered.Stream, c.AckFloor.Stream); at > state.LastSeq {
		return symptom(fmt.Sprintf("the consumer is at number %d, past the end of the stream", at)), nil
	}
	// It has done so, or has forgotten that it removed an acked message.
	if found, err := firstBetween(state.FirstSeq, c.AckFloor.Stream, "is still in the stream, and the consumer has passed it"); found != "" || err != nil {
		return found, err
	}
	// The consumer has forgotten acks. Version 2.9 ends a pull for each removed message that it awaits.
	if emptyPulls >= starvedAfter && !c.Paused {
		if found, err := firstBetween(c.Delivered.Stream+1, state.LastSeq, "waits, and pulls come back empty"); found != "" || err != nil {
			return found, err
		}
	}
	// A message that backs off keeps the ack floor below those that were passed. Only a stream that
	// stands still gives this symptom twice.
	if known := c.NumPending + uint64(c.NumAckPending); stored > known {
		return symptom(fmt.Sprintf("there are %d messages up to number %d, and the consumer knows of %d", stored, state.LastSeq, known)), nil
	}
	return "", nil
}
