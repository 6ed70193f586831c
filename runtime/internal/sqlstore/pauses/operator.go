package pauses

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// List returns the pauses that are in force in any scope, sorted by queue, scope and cause. Tables that are too
// old to keep pauses have none.
func (t *Table) List(ctx context.Context) (driver.Pauses, error) {
	if t.unsupported != nil {
		return driver.Pauses{}, nil
	}
	found, err := t.read(ctx, "p.started_at > 0")
	found.Records = slices.DeleteFunc(found.Records, func(p driver.Pause) bool { return !p.InForce(found.Now) })
	return found, err
}

// Pause pauses a queue for an operator, and reports whether that pause is new. One that is in force already keeps
// its start, and keeps its note unless another is given. The note must be short, valid UTF-8 without NUL.
func (t *Table) Pause(ctx context.Context, scope, queue, note string) (isNew bool, err error) {
	err = t.change(ctx, scope, queue, driver.PausedByOperator, func(p *driver.Pause, now time.Time) bool {
		isNew = !p.InForce(now)
		if isNew {
			p.Since, p.Until, p.State = now, time.Time{}, ""
		} else if note == "" {
			return false
		}
		p.Reason = note
		return true
	})
	return isNew && err == nil, err
}

// End ends the pause that one cause has brought on a queue, and reports whether it was in force. A breaker then
// counts its failures from zero.
func (t *Table) End(ctx context.Context, scope, queue string, cause driver.PauseCause) (ended bool, err error) {
	err = t.change(ctx, scope, queue, cause, func(p *driver.Pause, now time.Time) bool {
		ended = p.InForce(now)
		p.Until, p.NextProbe, p.State = now, time.Time{}, ""
		return ended
	})
	return ended && err == nil, err
}

// change reads a record, and writes it back if edit returns true. It starts again if another process has written
// the record in between.
func (t *Table) change(
	ctx context.Context, scope, queue string, cause driver.PauseCause, edit func(p *driver.Pause, now time.Time) bool,
) error {
	if t.unsupported != nil {
		return t.unsupported
	}
	version := rand.Text()
	for {
		found, err := t.read(ctx, "p.scope = ? AND p.queue = ? AND p.cause = ?", scope, queue, string(cause))
		if err != nil {
			return err
		}
		p := driver.Pause{Scope: scope, Queue: queue, Cause: cause}
		if len(found.Records) > 0 {
			p = found.Records[0]
		}
		// The record has the new version if the last write has arrived, and only its answer was lost.
		if p.Version == version || !edit(&p, found.Now) {
			return nil
		}

		replaces := p.Version
		p.Version = version
		if swapped, err := t.SwapPause(ctx, p, replaces); swapped || err != nil {
			return err
		}
	}
}
