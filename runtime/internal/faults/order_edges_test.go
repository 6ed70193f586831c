package faults_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
)

// SQLite gives the seq of its last row to the next one, once that row has been deleted.
func TestALaterMessageDoesNotTakeThePlaceOfADeadLetter(t *testing.T) {
	onEach(t, "sqlite", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		var j journal
		var failing atomic.Bool
		failing.Store(true)
		s.run(j.consumer(eventsQueue, noRetries(), failWhile(&failing, event{"a", 1})))
		s.sendNumbered("store", event{"a", 1})
		s.awaitCount("qgen_dead_letters", 1)
		s.sendNumbered("store", event{"a", 2})
		s.awaitCount("qgen_messages WHERE lane LIKE 'order:%'", 1)

		failing.Store(false)
		_, err := s.admin().Redrive(t.Context(), admin.Filter{All: true}, admin.Options{})
		ok(t, err)
		s.awaitCount("effects", 2)
		equal(t, j.of("a"), []int64{1, 2})
	})
}

func TestARedrivenMessageDoesNotWaitForAnotherKey(t *testing.T) {
	onEach(t, "sqlite", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		settings := withRetries()
		settings.Backoff = runtime.Backoff{Initial: time.Hour, Factor: 1, Max: time.Hour}
		var j journal
		var failing atomic.Bool
		failing.Store(true)
		s.run(j.consumer(eventsQueue, settings, func(e event, _ runtime.Delivery) error {
			switch {
			case e.Order == "b":
				return errPlanned
			case failing.Load():
				return runtime.Permanent(errPlanned)
			}
			return nil
		}))
		s.sendEvents(s.cfg, event{"a", 1})
		s.awaitCount("qgen_dead_letters", 1)
		s.sendEvents(s.cfg, event{"b", 1})

		failing.Store(false)
		_, err := s.admin().Redrive(t.Context(), admin.Filter{All: true}, admin.Options{})
		ok(t, err)
		s.awaitCount("effects", 1)
		equal(t, j.of("a"), []int64{1})
	})
}
