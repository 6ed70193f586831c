package faults_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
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

// sendAtOnce sends each event from a goroutine of its own.
func sendAtOnce(ctx context.Context, sender runtime.Sender, events []event) error {
	errs := make([]error, len(events))
	var sending sync.WaitGroup
	for i, e := range events {
		sending.Go(func() { errs[i] = runtime.Send(ctx, sender, eventsQueue, eventMessage, e, nil) })
	}
	sending.Wait()
	return errors.Join(errs...)
}

func TestGoroutinesThatShareATransactionLeaveNoGap(t *testing.T) {
	onEach(t, "sqlite,jetstream postgres,jetstream mysql,jetstream", func(t *testing.T, kind string) {
		const each = 20
		s, _ := orderedService(t, kind)
		tx := s.begin()
		defer func() { _ = tx.Rollback() }()
		ok(t, sendAtOnce(t.Context(), s.cfg.Sender(tx), steps("application", 1, each)))
		ok(t, tx.Commit())

		s.send("orders", "1")
		var j journal
		handle := func(ctx context.Context, tx runtime.Tx, _ order, _ runtime.Delivery) error {
			return sendAtOnce(ctx, tx, steps("handler", 1, each))
		}
		s.run(transactional("orders", noRetries(), handle), j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 2*each)
		s.wantNoDeadLetters()
	})
}

func TestSendersThatWaitForAnOpenOneLeaveConnectionsForTheRest(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		const senders = 60
		s, _ := orderedService(t, kind)
		var locked []event
		for i := range senders {
			locked = append(locked, event{fmt.Sprint(i, "/"), 0})
		}
		s.sendEvents(s.cfg, event{"free", 1})
		tx := s.begin()
		s.sendEvents(s.cfg.Sender(tx), locked...)

		results := make(chan error, 2*senders)
		send := func(e event) {
			results <- runtime.Send(t.Context(), s.cfg, eventsQueue, eventMessage, e, nil)
		}
		for i := range senders {
			go send(event{locked[0].Order, int64(2 + i)})
		}
		s.sendEvents(s.cfg, event{"free", 2}) // The senders of one key hold up no other key's.
		for _, e := range locked {
			go send(event{e.Order, 1})
		}

		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 2)
		ok(t, tx.Commit())
		for range 2 * senders {
			ok(t, await(t, results))
		}
	})
}
