package queuetest

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/deadletters"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/pauses"
)

// A clockedStore is the test's store as the runtime sees it. Its pauses, schedules and groups of dead letters run on
// the test's clock, and whatever would wait on the real clock is switched off.
type clockedStore struct {
	driver.Store
	driver.AttemptLog
	driver.Batcher
	driver.PauseKeeper
	driver.ScheduleKeeper
	driver.Tallier

	pauses      *pauses.Table
	deadLetters *deadletters.Table
}

func newClockedStore(db Store, tables *sqlstore.Tables, now func() time.Time) *clockedStore {
	s := &clockedStore{
		Store:          db,
		AttemptLog:     db.(driver.AttemptLog),
		Batcher:        db.(driver.Batcher),
		ScheduleKeeper: tables.Schedules.WithClock(now),
		pauses:         tables.Pauses.WithClock(now),
		deadLetters:    tables.DeadLetters.WithClock(now),
	}
	s.PauseKeeper, s.Tallier = s.pauses, s.deadLetters
	return s
}

// CheckMarks implements [driver.MarkKeeper], as each store that [On] accepts does.
func (s *clockedStore) CheckMarks() error { return s.Store.(driver.MarkKeeper).CheckMarks() }

func (s *clockedStore) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	return s.deadLetters.Add(ctx, d, from)
}

// The methods below switch max_concurrency and rate_limit off. A delivery would otherwise wait on the real
// clock, or for the slot of a process that is paused.

func (*clockedStore) TakeSlot(context.Context, driver.Slot) (bool, error) { return true, nil }
func (*clockedStore) KeepSlot(context.Context, driver.Slot) (bool, error) { return true, nil }

func (*clockedStore) TakeTurn(context.Context, string, string, time.Duration) (time.Duration, bool, error) {
	return 0, true, nil
}

// Sweep deletes nothing, as the age of a claim is on the real clock.
func (*clockedStore) Sweep(context.Context, string, string, time.Duration) (int, error) {
	return 0, nil
}

// Outbox hides the outbox from the runtime's relay, which would read it on the real clock. [Queues.relay] empties it.
func (*clockedStore) Outbox(context.Context, string, time.Duration) (driver.Subscription, error) {
	return emptyOutbox{}, nil
}

// An emptyOutbox is a [driver.Poller] that never has a message.
type emptyOutbox struct{}

func (emptyOutbox) Poll(context.Context, int) ([]*driver.Message, error) { return nil, nil }
func (emptyOutbox) Fetch(context.Context, int) ([]*driver.Message, error) {
	return nil, errors.ErrUnsupported
}
func (emptyOutbox) Extend(context.Context, []*driver.Message) error   { return nil }
func (emptyOutbox) Settle(context.Context, []driver.Settlement) error { return nil }
func (emptyOutbox) Close() error                                      { return nil }
