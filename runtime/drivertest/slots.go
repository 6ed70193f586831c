package drivertest

import (
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// slotTests hold a store to [driver.Limits].
var slotTests = map[string]func(*rig){
	"a queue has as many slots as it asks for, each for one token": func(r *rig) {
		slot := func(token string, lease time.Duration) driver.Slot {
			return driver.Slot{Scope: "s", Queue: "q", Of: 2, Token: token, Lease: lease}
		}
		take := func(s driver.Slot) bool { return must(r.Store.TakeSlot(r.ctx, s))(r) }
		keep := func(s driver.Slot) bool { return must(r.Store.KeepSlot(r.ctx, s))(r) }
		r.equal("two slots of two", []bool{take(slot("a", time.Hour)), take(slot("b", time.Hour))}, []bool{true, true})
		r.equal("a third slot of two", take(slot("c", time.Hour)), false)
		otherScope, otherQueue := slot("d", time.Hour), slot("e", time.Hour)
		otherScope.Scope, otherQueue.Queue = "S", "other"
		r.equal("a slot in another scope", take(otherScope), true)
		r.equal("a slot of another queue", take(otherQueue), true)

		r.equal("a renewal by a token without a slot", keep(slot("c", time.Hour)), false)
		keep(slot("c", 0))
		r.equal("a renewal by the holder", keep(slot("a", time.Hour)), true)
		r.equal("a slot after a token without one has freed it", take(slot("c", time.Hour)), false)
		keep(slot("a", 0))
		r.equal("a slot that was freed", take(slot("c", 20*time.Millisecond)), true)

		r.waitUntil("the lease of a slot has run out", func() bool { return take(slot("f", time.Hour)) })
		r.equal("a renewal by a token whose slot was taken over", keep(slot("c", time.Hour)), false)
		r.equal("a renewal by the holder", keep(slot("f", 20*time.Millisecond)), true)
		r.waitUntil("the lease that a renewal set has run out", func() bool { return take(slot("g", time.Hour)) })
		r.equal("a renewal of the slot that was never given up", keep(slot("b", time.Hour)), true)
	},

	"turns are an interval apart, and asking does not take one": func(r *rig) {
		// A store may ask a caller to come again at once, as when it has lost a race.
		turn := func(scope, queue string) (wait time.Duration, taken bool) {
			r.waitUntil("a turn is taken, or is far off", func() bool {
				var err error
				wait, taken, err = r.Store.TakeTurn(r.ctx, scope, queue, time.Hour)
				r.ok(err)
				return taken || wait > time.Minute
			})
			return wait, taken
		}
		for _, place := range [][2]string{{"s", "q"}, {"S", "q"}, {"s", "other"}} {
			wait, taken := turn(place[0], place[1])
			r.assert(taken && wait < time.Minute, "the first turn of %q is %v away", place, wait)
		}
		for range 2 {
			wait, taken := turn("s", "q")
			r.assert(wait > 50*time.Minute && wait < 61*time.Minute, "the next turn is %v away, and not an hour", wait)
			r.assert(!taken, "a turn was taken an hour ahead")
		}
	},

	"of several racers, no more get a slot or a turn than may": func(r *rig) {
		slots := r.winners(8, func(i int) (bool, error) {
			return r.Store.TakeSlot(r.ctx, driver.Slot{Queue: "q", Of: 3, Token: fmt.Sprint("t", i), Lease: time.Hour})
		})
		r.assert(slots >= 1 && slots <= 3, "%d racers got one of 3 slots", slots)
		turns := 0
		r.waitUntil("a racer gets a turn", func() bool {
			turns = r.winners(8, func(int) (bool, error) {
				_, taken, err := r.Store.TakeTurn(r.ctx, "", "q", time.Hour)
				return taken, err
			})
			return turns > 0
		})
		r.equal("the racers that got the turn", turns, 1)
	},
}
