package drivertest

import (
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// slotTests check the contract of [driver.Limits].
var slotTests = testGroup{
	"a queue has as many slots as it asks for, each for one token": func(f *fixture) {
		slot := func(token string, lease time.Duration) driver.Slot {
			return driver.Slot{Scope: "s", Queue: "q", Of: 2, Token: token, Lease: lease}
		}
		take := func(s driver.Slot) bool { return must(f.store.TakeSlot(f.ctx, s))(f) }
		keep := func(s driver.Slot) bool { return must(f.store.KeepSlot(f.ctx, s))(f) }

		f.equal("the first slot of two", take(slot("a", time.Hour)), true)
		f.equal("the second slot of two", take(slot("b", time.Hour)), true)
		f.equal("a third slot of two", take(slot("c", time.Hour)), false)

		otherScope := slot("d", time.Hour)
		otherQueue := slot("e", time.Hour)
		otherScope.Scope = "S"
		otherQueue.Queue = "other"
		f.equal("a slot in another scope", take(otherScope), true)
		f.equal("a slot of another queue", take(otherQueue), true)

		f.equal("a renewal by a token without a slot", keep(slot("c", time.Hour)), false)
		keep(slot("c", 0))
		f.equal("a renewal by the holder", keep(slot("a", time.Hour)), true)
		f.equal("a slot after a token without one has freed it", take(slot("c", time.Hour)), false)
		keep(slot("a", 0))
		f.equal("a slot that was freed", take(slot("c", 20*time.Millisecond)), true)

		f.waitUntil("the lease of a slot has run out", func() bool { return take(slot("f", time.Hour)) })
		f.equal("a renewal by a token whose slot was taken over", keep(slot("c", time.Hour)), false)
		f.equal("a renewal by the holder", keep(slot("f", 20*time.Millisecond)), true)
		f.waitUntil("the lease that a renewal set has run out", func() bool { return take(slot("g", time.Hour)) })
		f.equal("a renewal of the slot that was never given up", keep(slot("b", time.Hour)), true)
	},

	"turns are an interval apart, and asking does not take one": func(f *fixture) {
		// turn asks until the answer is final. A store may tell a caller to ask again at once, as after a lost race.
		turn := func(scope, queue string) (wait time.Duration, taken bool) {
			f.waitUntil("a turn is taken, or is far off", func() bool {
				var err error
				wait, taken, err = f.store.TakeTurn(f.ctx, scope, queue, time.Hour)
				f.noError(err)
				return taken || wait > time.Minute
			})
			return wait, taken
		}

		for _, place := range [][2]string{{"s", "q"}, {"S", "q"}, {"s", "other"}} {
			wait, taken := turn(place[0], place[1])
			f.assert(taken && wait < time.Minute, "the first turn of %q is %v away", place, wait)
		}
		for range 2 {
			wait, taken := turn("s", "q")
			f.assert(wait > 50*time.Minute && wait < 61*time.Minute, "the next turn is %v away, and not an hour", wait)
			f.assert(!taken, "a turn was taken an hour ahead")
		}
	},

	"of several racers, no more get a slot or a turn than may": func(f *fixture) {
		slots := f.countWinners(8, func(i int) (bool, error) {
			return f.store.TakeSlot(f.ctx, driver.Slot{Queue: "q", Of: 3, Token: fmt.Sprint("t", i), Lease: time.Hour})
		})
		f.assert(slots >= 1 && slots <= 3, "%d callers got one of 3 slots", slots)

		turns := 0
		f.waitUntil("a caller gets a turn", func() bool {
			turns = f.countWinners(8, func(int) (bool, error) {
				_, taken, err := f.store.TakeTurn(f.ctx, "", "q", time.Hour)
				return taken, err
			})
			return turns > 0
		})
		f.equal("the number of callers that got the turn", turns, 1)
	},
}
