// Package schedule is the background service that sends a message for each tick of a queue's schedule.
//
// Every process that consumes the queue runs it, and none is a leader. A tick is sent by the one that moves the
// store's cursor to it. Only the store's clock says whether a tick is due, and nothing is kept in memory.
package schedule

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// maxSleep is the longest time between two reads of the cursor. It bounds how late a tick is when the store's
	// clock has jumped, or when this process's timers have stood still in a suspend.
	maxSleep = time.Minute
	// stepTimeout turns a connection that has gone silent, or a lock that is never released, into an outage. That
	// is retried and reported, and otherwise nobody would hear why the ticks have stopped.
	stepTimeout = 30 * time.Second

	operation = "send the schedule's ticks"
)

// A Ticker sends the ticks of one queue.
type Ticker struct {
	Store       driver.ScheduleKeeper
	Route       driver.Route
	Queue       driver.Queue
	Next        NextFunc
	Field       string // the member of the body that holds the tick
	Description string
	Observer    driver.Observer // may be nil
	Retrier     *outage.Retrier
	Reporter    *report.Reporter
	Logger      *slog.Logger
}

// Body returns the message for a tick. It has the form that package wire gives a timestamp in UTC.
func Body(field string, tick time.Time) []byte {
	body, _ := json.Marshal(map[string]string{field: tick.UTC().Format(time.RFC3339Nano)}) // Strings always encode.
	return body
}

// Run sends each tick when it is due, until ctx ends.
func (t *Ticker) Run(ctx context.Context) {
	var sleep time.Duration
	send := func() (err error) {
		sleep, err = t.sendDue(ctx)
		return err
	}
	for t.Retrier.DoUntilOK(ctx, operation, send) {
		wait.Sleep(ctx, sleep)
	}
}

// SendDue sends the ticks that are due. It takes the place of Run where nothing can run in the background.
func (t *Ticker) SendDue(ctx context.Context) error {
	if _, err := t.sendDue(ctx); err != nil {
		return fmt.Errorf("qgen: queue %s: cannot %s: %w", t.Queue.Name, operation, err)
	}
	return nil
}

// sendDue brings the cursor up to date, and returns how long it can then be left alone.
func (t *Ticker) sendDue(ctx context.Context) (time.Duration, error) {
	for {
		sleep, err := t.step(ctx)
		if sleep > 0 || err != nil {
			return sleep, err
		}
	}
}

// step reads the cursor, and moves it at most once. It returns the time until the next step, which is not above
// zero if another tick is due, or if another process has moved the cursor first.
func (t *Ticker) step(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	stored, now, err := t.Store.ScheduleCursor(ctx, t.Route.Scope, t.Queue.Name)
	if err != nil {
		return 0, err
	}
	t.reportClockStep(ctx, stored, now)

	planned := t.Next.plan(stored, now)
	planned.Description = t.Description
	if err := checkTicks(planned); err != nil {
		return 0, err
	}
	if moved, err := t.move(ctx, stored, planned, now); !moved || err != nil {
		return 0, err
	}
	if planned.NextTick.IsZero() {
		return maxSleep, nil
	}
	return min(planned.NextTick.Sub(now), maxSleep), nil
}

// checkTicks returns an error if a schedule that is not qgen's own breaks the rules. A tick that the store
// rounds down would be sent again and again.
func checkTicks(c driver.ScheduleCursor) error {
	tick := c.NextTick
	isWhole := func(t time.Time) bool { return t.Equal(t.Truncate(time.Millisecond)) }
	if isWhole(c.LastTick) && isWhole(tick) && (tick.IsZero() || tick.After(c.Position)) {
		return nil
	}
	return driver.Mark(fmt.Errorf("the schedule goes from %v to %v, and its ticks must be whole milliseconds that rise",
		c.Position, tick), driver.ErrMisconfigured)
}

// move stores the planned cursor if it differs from the stored one, and sends its tick if that is new. It reports
// false if another process has moved the cursor first.
func (t *Ticker) move(ctx context.Context, stored, planned driver.ScheduleCursor, now time.Time) (bool, error) {
	switch {
	case !planned.LastTick.Equal(stored.LastTick):
		return t.send(ctx, stored, planned, now)
	case stored.Position.IsZero(), !planned.NextTick.Equal(stored.NextTick), planned.Description != stored.Description:
		return t.Store.MoveScheduleCursor(ctx, t.Route, t.Queue, stored.Position, planned, nil)
	}
	return true, nil
}

func (t *Ticker) send(ctx context.Context, stored, planned driver.ScheduleCursor, now time.Time) (bool, error) {
	tick := planned.LastTick
	batch := []driver.Outgoing{{Body: Body(t.Field, tick)}}
	ctx, end, committed := t.observe(ctx, batch)
	moved, err := t.Store.MoveScheduleCursor(ctx, t.Route, t.Queue, stored.Position, planned, batch)
	end(err)
	if !moved || err != nil {
		return false, err
	}

	committed()
	t.Logger.DebugContext(ctx, "sent a tick", "tick", tick)
	if first := stored.NextTick; !first.IsZero() && first.Before(tick) && now.Sub(first) >= missedAfter {
		t.Logger.WarnContext(ctx, "ticks were missed, and only the last was sent", "first", first, "last", tick)
	}
	return true, nil
}

// observe tells the observer of a send, as of one in a transaction: it is final only if the cursor moves.
func (t *Ticker) observe(
	ctx context.Context, batch []driver.Outgoing,
) (_ context.Context, end func(error), committed func()) {
	if observer, ok := t.Observer.(driver.TxObserver); ok {
		return observer.SendInTx(ctx, t.Queue, batch)
	}
	end = func(error) {}
	if t.Observer != nil {
		ctx, end = t.Observer.Send(ctx, t.Queue, batch)
	}
	return ctx, end, func() {}
}

// reportClockStep reports a cursor that is so far ahead of the store's clock that it holds ticks back.
func (t *Ticker) reportClockStep(ctx context.Context, cursor driver.ScheduleCursor, now time.Time) {
	if cursor.Position.Sub(now) < missedAfter || t.Next(now).After(cursor.Position) {
		return
	}
	t.Reporter.Report(ctx, "keep the schedule", fmt.Errorf(
		"the store's clock has gone back to %s, and no tick is sent until it passes %s; "+
			"if it is right now, reset the schedule as docs/schedules.md says",
		now.UTC().Format(time.RFC3339), cursor.Position.UTC().Format(time.RFC3339)))
}
