package drivertest_test

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A move holds the arguments of MoveScheduleCursor.
type move struct {
	route driver.Route
	queue driver.Queue
	from  time.Time
	to    driver.ScheduleCursor
	batch batch
}

// scheduleMethods are the fields of an adapter for [driver.ScheduleKeeper]. Each is nil unless a fault sets it.
type scheduleMethods struct {
	readCursor func(_ ctx, scope, queue string) (driver.ScheduleCursor, time.Time, error)
	moveCursor func(ctx, move) (bool, error)
}

func (a *adapter) CheckSchedules() error { return nil }

func (a *adapter) ScheduleCursor(c ctx, scope, queue string) (driver.ScheduleCursor, time.Time, error) {
	if a.readCursor != nil {
		return a.readCursor(c, scope, queue)
	}
	return a.db.ScheduleCursor(c, scope, queue)
}

func (a *adapter) MoveScheduleCursor(
	c ctx, r driver.Route, q driver.Queue, from time.Time, to driver.ScheduleCursor, b batch,
) (bool, error) {
	if a.moveCursor != nil {
		return a.moveCursor(c, move{r, q, from, to, b})
	}
	return a.moveCorrectly(c, move{r, q, from, to, b})
}

func (a *adapter) moveCorrectly(c ctx, m move) (bool, error) {
	return a.db.MoveScheduleCursor(c, m.route, m.queue, m.from, m.to, m.batch)
}

// sendAlone sends the batch of a move in a transaction of its own.
func (a *adapter) sendAlone(c ctx, m move) error {
	return a.db.SendAllIn(c, nil, m.route, []driver.Batch{{Queue: m.queue, Messages: m.batch}})
}

var scheduleFaults = contract{
	"keeps a cursor for each scope and queue with a schedule": {
		{"ignores the case of a scope", "schedules/each scope", "of a new schedule", func(a *adapter) {
			a.readCursor = func(c ctx, scope, queue string) (driver.ScheduleCursor, time.Time, error) {
				return a.db.ScheduleCursor(c, strings.ToLower(scope), queue)
			}
		}},
	},
	"and the time on the store's clock": {
		{"has no time without a cursor", "schedules/each scope", "the store's clock", func(a *adapter) {
			a.readCursor = func(c ctx, scope, queue string) (driver.ScheduleCursor, time.Time, error) {
				cursor, _, err := a.db.ScheduleCursor(c, scope, queue)
				return cursor, cursor.Position, err
			}
		}},
	},
	"The store must keep its times to the millisecond": {
		{"keeps whole seconds", "schedules/each scope", "that was stored", func(a *adapter) {
			a.moveCursor = func(c ctx, m move) (bool, error) {
				m.to.Position = m.to.Position.Truncate(time.Second)
				return a.moveCorrectly(c, m)
			}
		}},
	},
	"A zero from asks that there is no cursor": {
		{"replaces a cursor with a new one", "schedules/a batch", "created twice",
			withTrigger("BEFORE INSERT ON qgen_schedules BEGIN DELETE FROM qgen_schedules; END")},
	},
	"It must send the batch by the route, as [Outbox.SendIn] does, if and only if it stores the cursor": {
		{"sends first", "schedules/of several", "an unexpected message", func(a *adapter) {
			a.moveCursor = func(c ctx, m move) (bool, error) {
				if err := a.sendAlone(c, m); err != nil {
					return false, err
				}
				m.batch = nil
				return a.moveCorrectly(c, m)
			}
		}},
		{"sends after the commit", "schedules/a batch", "after a send that failed", func(a *adapter) {
			a.moveCursor = func(c ctx, m move) (bool, error) {
				moved, err := a.moveCorrectly(c, move{m.route, m.queue, m.from, m.to, nil})
				if moved {
					err = a.sendAlone(c, m)
				}
				return moved, err
			}
		}},
	},
	"Of several calls that move a cursor away from one position, at most one may succeed.": {
		{"does not compare", "schedules/of several", "moves that have succeeded", func(a *adapter) {
			a.moveCursor = func(c ctx, m move) (bool, error) {
				moved, err := a.moveCorrectly(c, m)
				if !moved && err == nil {
					m.from = m.to.Position // where the winner has left the cursor
					return a.moveCorrectly(c, m)
				}
				return moved, err
			}
		}},
	},
}
