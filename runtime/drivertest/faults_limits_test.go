package drivertest_test

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var limitFaults = contract{
	"TakeSlot reports whether one of the queue's slots was free. If so, that slot is now leased to s.Token.": {
		{"has a slot too many", "slots/a queue has", "a third slot of two", editTaken(func(s *driver.Slot) { s.Of++ })},
		{"has a slot too few", "slots/a queue has", "second slot of two", editTaken(func(s *driver.Slot) { s.Of-- })},
		{"shares slots between queues", "slots/a queue has", "a slot of another queue",
			editTaken(func(s *driver.Slot) { s.Queue = "q" })},
		{"shares slots between scopes", "slots/a queue has", "a slot in another scope",
			editTaken(func(s *driver.Slot) { s.Scope = strings.ToLower(s.Scope) })},
		{"never ends the lease of a slot", "slots/a queue has", "until the lease of a slot has run out",
			editTaken(func(s *driver.Slot) { s.Lease = time.Hour })},
	},
	"enforces max_concurrency and rate_limit across all processes that share the store": {
		{"counts and then writes, in two steps", "slots/of several racers", "callers got one of 3 slots",
			func(a *adapter) {
				a.takeSlot = func(c ctx, s driver.Slot) (bool, error) {
					var held int
					err := a.db.Pool().GetContext(c, &held, "SELECT COUNT(*) FROM qgen_slots")
					if held >= s.Of || err != nil {
						return false, err
					}
					time.Sleep(50 * time.Millisecond) // the round trip to a server
					s.Of = 100
					return a.db.TakeSlot(c, s)
				}
			}},
	},
	"the lease now ends s.Lease from now": {
		{"renews a slot for a fixed time", "slots/a queue has", "until the lease that a renewal set has run out",
			editKept(func(s *driver.Slot) {
				if s.Lease > 0 {
					s.Lease = time.Hour
				}
			})},
	},
	"KeepSlot reports whether s.Token still holds its slot.": {
		{"renews a slot for any token", "slots/a queue has", "by a token without a slot",
			editKept(func(s *driver.Slot) { s.Token = "a" })},
	},
	"A lease of zero frees the slot.": {
		{"never frees a slot", "slots/a queue has", "a slot that was freed",
			editKept(func(s *driver.Slot) { s.Lease = time.Hour })},
		{"frees a slot for any token", "slots/a queue has", "after a token without one has freed it",
			editKept(func(s *driver.Slot) {
				if s.Lease == 0 {
					s.Token = "b"
				}
			})},
	},
	"TakeTurn returns the time until the queue's next turn. Turns must be an interval apart.": {
		{"halves the interval", "slots/turns are", "and not an hour", editTurn(func(t *turn) { t.interval /= 2 })},
		{"ignores the interval", "slots/of several racers", "that got the turn",
			editTurn(func(t *turn) { t.interval = 0 })},
		{"shares turns between queues", "slots/turns are", `first turn of ["s" "other"]`,
			editTurn(func(t *turn) { t.queue = "q" })},
		{"shares turns between scopes", "slots/turns are", `first turn of ["S" "q"]`,
			editTurn(func(t *turn) { t.scope = strings.ToLower(t.scope) })},
	},
	"If the wait is short, the store reserves the turn and returns true": {
		{"never gives a turn", "slots/turns are", "the first turn", reportTurns(false)},
		{"gives a turn that is far off", "slots/turns are", "an hour ahead", reportTurns(true)},
	},
}

func editTaken(edit func(*driver.Slot)) func(*adapter) {
	return func(a *adapter) {
		a.takeSlot = func(c ctx, s driver.Slot) (bool, error) {
			edit(&s)
			return a.db.TakeSlot(c, s)
		}
	}
}

func editKept(edit func(*driver.Slot)) func(*adapter) {
	return func(a *adapter) {
		a.keepSlot = func(c ctx, s driver.Slot) (bool, error) {
			edit(&s)
			return a.db.KeepSlot(c, s)
		}
	}
}

// A turn holds the arguments of TakeTurn.
type turn struct {
	scope, queue string
	interval     time.Duration
}

func editTurn(edit func(*turn)) func(*adapter) {
	return func(a *adapter) {
		a.takeTurn = func(c ctx, scope, queue string, interval time.Duration) (time.Duration, bool, error) {
			t := turn{scope, queue, interval}
			edit(&t)
			return a.db.TakeTurn(c, t.scope, t.queue, t.interval)
		}
	}
}

// reportTurns makes TakeTurn always return the given value of taken.
func reportTurns(taken bool) func(*adapter) {
	return func(a *adapter) {
		a.takeTurn = func(c ctx, scope, queue string, interval time.Duration) (time.Duration, bool, error) {
			for {
				wait, decided, err := a.db.TakeTurn(c, scope, queue, interval)
				if decided || wait > 0 || err != nil {
					return wait, taken, err
				}
			}
		}
	}
}
