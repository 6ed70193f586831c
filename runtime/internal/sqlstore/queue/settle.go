package queue

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

func (s *subscription) Extend(ctx context.Context, msgs []*driver.Message) error {
	return s.db.Write(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		return s.dialect.execOnLeased(r, msgs, s.dialect.Update+" SET due_at = "+leaseEnd, s.leaseEndArgs(len(msgs))...)
	})
}

// An outcome is a settlement without its message. Messages with the same outcome share a statement.
type outcome struct {
	action    driver.Action
	delay     time.Duration
	lastError string
}

func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	byOutcome := map[outcome][]*driver.Message{}
	for _, each := range settlements {
		o := outcome{action: each.Action, delay: each.Delay, lastError: each.Error}
		byOutcome[o] = append(byOutcome[o], each.Message)
	}
	if acks := byOutcome[outcome{action: driver.Ack}]; len(acks) < len(settlements) {
		defer s.notifier.Notify(s.lane) // A message may now be due sooner than an idle consumer expects.
	}

	// The write is urgent, because the lease of a message that is being settled is no longer extended.
	return s.db.Write(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		for o, msgs := range byOutcome {
			if err := s.settleAll(r, msgs, o); err != nil {
				return err
			}
		}
		// The messages are settled, so an error must not fail the call. A later one deletes what is left.
		_ = s.table.forgetSettled(r, settlements)
		return nil
	})
}

func (s *subscription) settleAll(r sqldb.Runner, msgs []*driver.Message, o outcome) error {
	update := s.dialect.Update + " SET receipt = NULL, due_at = {now} + ?, "
	switch o.action {
	case driver.Ack:
		return s.dialect.execOnLeased(r, msgs, s.dialect.Delete)
	case driver.Retry:
		return s.dialect.execOnLeased(r, msgs, update+"last_error = ?", sqldb.Millis(o.delay), o.lastError)
	case driver.HandBack:
		return s.dialect.execOnLeased(r, msgs, update+"attempts = attempts - 1", sqldb.Millis(o.delay))
	}
	return nil
}
