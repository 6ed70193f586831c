package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A delayed message waits in the stream, on a subject of its own. When it is due, the server copies it to the
// queue's subject and removes it. If there is no room for the copy, the server neither tries again until it restarts,
// nor tells a client. Publishing the message to its own subject again replaces it, and makes the server try once more.

const (
	// overdueAfter is how late a delayed message must be to count as stalled.
	overdueAfter = 3 * time.Second
	// maxSubjectsPerSecond limits how often the subjects of many delayed messages are listed.
	maxSubjectsPerSecond = 500
	// maxBlindReads limits how many messages one audit reads only to learn when they are due.
	maxBlindReads = 20
)

// later is the start of the subjects on which delayed messages wait.
func (s *stream) later() string { return s.subject + ".later." }

// schedule makes msg wait for delay.
func (s *stream) schedule(msg *nats.Msg, delay, retention time.Duration) error {
	if retention <= 0 || 0 < s.config.MaxAge && s.config.MaxAge < retention {
		retention = s.config.MaxAge
	}
	if !s.schedules || retention > 0 && delay+time.Second >= retention {
		return rejected("the stream %s cannot hold a message for runtime.Delay(%v): that takes a stream made on "+
			"NATS 2.12 or later, and a delay shorter than the retention; send it in a transaction, and it waits in "+
			"the outbox", s.name, delay)
	}
	due := time.Now().Add(delay + time.Second - 1).UTC() // the format drops the fraction
	// The subject shows when the message is due, so that a stalled one can be found without reading them all.
	msg.Subject = fmt.Sprintf("%s%d-%s", s.later(), due.Unix(), rand.Text())
	msg.Header.Set(jetstream.ScheduleHeader, "@at "+due.Format(time.RFC3339))
	msg.Header.Set(jetstream.ScheduleTargetHeader, s.subject)
	return nil
}

// dueInSubject returns when the message on a subject is due. Older programs did not put that in the subject.
func (s *stream) dueInSubject(subject string) (due time.Time, ok bool) {
	text, _, found := strings.Cut(strings.TrimPrefix(subject, s.later()), "-")
	seconds, err := strconv.ParseInt(text, 10, 64)
	return time.Unix(seconds, 0), found && err == nil
}

// rescheduleOverdue makes the server try again to deliver the delayed messages that it has given up on.
// The caller holds the auditor's lock.
func (s *subscription) rescheduleOverdue(ctx context.Context) error {
	known := s.stream.Load()
	if !known.schedules || time.Now().Before(s.auditor.nextListing) {
		return nil
	}
	stream, info, err := s.listSubjects(ctx, known.later()+"*")
	if err != nil {
		return fmt.Errorf("check the delayed messages of the stream %s: %w", known.name, err)
	}
	subjects := info.State.Subjects
	stalledBefore := info.TimeStamp.Add(-overdueAfter) // on the server's clock
	stopAt, blindReads := time.Now().Add(time.Second), 0
	for subject := range subjects { // in a random order, so that each gets its turn
		due, ok := known.dueInSubject(subject)
		if ok && due.After(stalledBefore) || !ok && blindReads == maxBlindReads {
			continue
		}
		if time.Now().After(stopAt) { // the rest wait for the next audit, so that other messages flow
			return nil
		}
		overdue, err := s.reschedule(ctx, stream, subject, stalledBefore)
		if err != nil {
			return fmt.Errorf("delayed messages in the stream %s are overdue, as the server needs room for a copy of "+
				"each; free or add storage before the stream's max age removes them: %w", known.name, err)
		}
		if !ok && !overdue {
			blindReads++
		}
	}
	s.auditor.nextListing = time.Now().Add(time.Duration(len(subjects)/maxSubjectsPerSecond) * time.Second)
	return nil
}

// reschedule publishes the message on subject again if it was due, and stored, before the given time.
func (s *subscription) reschedule(
	ctx context.Context, stream jetstream.Stream, subject string, before time.Time,
) (overdue bool, err error) {
	stored, err := s.readMessage(ctx, stream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetLastMsgForSubject(ctx, subject)
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	due, err := time.Parse("@at "+time.RFC3339, stored.Header.Get(jetstream.ScheduleHeader))
	if err != nil || due.After(before) || stored.Time.After(before) {
		return false, nil // one that cannot be parsed was scheduled by another client, in a form of its own
	}

	msg := &nats.Msg{Subject: subject, Data: stored.Data, Header: nats.Header{}}
	for name, values := range stored.Header {
		if !strings.HasPrefix(name, "Nats-") || strings.HasPrefix(name, jetstream.ScheduleHeader) {
			msg.Header[name] = values
		}
	}
	// The server refuses this if it has delivered the message meanwhile, or if another process was quicker.
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(stored.Sequence, 10))
	err = s.broker.publisher.publish(ctx, []*nats.Msg{msg})[0]
	if hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || hasCode(err, codeSequenceInUse) {
		return true, nil
	}
	return true, err
}
