package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

// run runs the consumers and the outbox relay until the test ends.
func run(t *testing.T, cfg runtime.Config, consumers ...runtime.Consumer) {
	cfg.Logger = slog.New(slog.DiscardHandler)
	done := make(chan error)
	go func() { done <- runtime.Run(t.Context(), cfg, consumers...) }()
	t.Cleanup(func() { ok(t, <-done) })
}

// sendInTx puts a message for each body in the outbox, for the queue charges.
func sendInTx(t *testing.T, db storetest.DB, broker driver.Broker, bodies ...string) error {
	tx, err := db.Pool().BeginTxx(t.Context(), nil)
	ok(t, err)
	sender := runtime.Config{Broker: broker, Store: db}.Sender(tx)
	for _, body := range bodies {
		if err := testspec.SendRaw(t.Context(), sender, "charges", body); err != nil {
			ok(t, tx.Rollback())
			return err
		}
	}
	return tx.Commit()
}

func awaitEmptyOutbox(t *testing.T, db storetest.DB) {
	storetest.Eventually(t, "the outbox is empty", func() bool {
		var rows int
		ok(t, db.Pool().GetContext(t.Context(), &rows, "SELECT COUNT(*) FROM qgen_messages"))
		return rows == 0
	})
}

// bodiesAt counts, by body, the messages that wait in the queue charges. It sends one more, to know where they end.
func bodiesAt(t *testing.T, broker driver.Broker) map[string]int {
	ok(t, testspec.SendRaw(t.Context(), broker, "charges", "end"))
	sub := subscribe(t, broker, driver.Queue{Name: "charges", Retention: time.Hour}, time.Hour)
	bodies := map[string]int{}
	for {
		for _, m := range fetch(t, sub, driver.MaxBatchCount) {
			if string(m.Body) == "end" {
				return bodies
			}
			bodies[string(m.Body)]++
		}
	}
}

// A releasedBroker has only the methods that a broker of the first release had. It has no id, and checks nothing.
type releasedBroker struct{ driver.Broker }

func TestServicesThatShareAnOutboxRelayOnlyTheirOwnRows(t *testing.T) {
	for name, openBoth := range map[string]func(*testing.T) (a, b *jetstream.Broker){
		"two servers": func(t *testing.T) (a, b *jetstream.Broker) {
			return openAt(t, startServer(t, withJetStream).url("")), openAt(t, startServer(t, withJetStream).url(""))
		},
		"two prefixes": func(t *testing.T) (a, b *jetstream.Broker) {
			a, _, _ = open(t)
			b, _, _ = open(t)
			return a, b
		},
	} {
		for store, openStore := range stores {
			t.Run(name+"/"+store, func(t *testing.T) {
				t.Parallel()
				a, b := openBoth(t)
				db := openStore(t)
				for range 10 {
					ok(t, sendInTx(t, db, a, strings.Fields(strings.Repeat("a ", 10))...))
					ok(t, sendInTx(t, db, b, strings.Fields(strings.Repeat("b ", 10))...))
					ok(t, sendInTx(t, db, releasedBroker{a}, "old"))
				}
				run(t, runtime.Config{Broker: a, Store: db})
				run(t, runtime.Config{Broker: b, Store: db})
				awaitEmptyOutbox(t, db)

				atA, atB := bodiesAt(t, a), bodiesAt(t, b)
				storetest.Equal(t, atA["old"]+atB["old"], 10)
				delete(atA, "old")
				delete(atB, "old")
				storetest.Equal(t, []map[string]int{atA, atB}, []map[string]int{{"a": 100}, {"b": 100}})
			})
		}
	}
}

func TestABodyPastMaxPayloadIsRefusedInATransaction(t *testing.T) {
	t.Parallel()
	broker := openAt(t, startServer(t, withJetStream+"max_payload: 10000").url(""))
	db := stores["sqlite"](t)
	large := strings.Repeat("x", 10_000) // This would fit without the header for its id.
	wantKind(t, sendInTx(t, db, broker, large), driver.ErrRejected, "max_payload")

	result := make(chan error, 1)
	handler := func(ctx context.Context, tx runtime.Tx, _ testspec.Order, _ runtime.Delivery) error {
		result <- testspec.SendRaw(ctx, tx, "emails", large)
		return nil
	}
	ok(t, testspec.SendRaw(t.Context(), broker, "charges", `{"id": 1}`))
	run(t, runtime.Config{Broker: broker, Store: db}, testspec.NewChargesConsumer(testspec.Transactional(handler)))
	wantKind(t, receive(t, result), driver.ErrRejected, "max_payload")
}

func TestARowPastMaxPayloadBecomesADeadLetterAndOthersFlow(t *testing.T) {
	t.Parallel()
	broker := openAt(t, startServer(t, withJetStream+"max_payload: 10000").url(""))
	db := stores["sqlite"](t)
	large := strings.Repeat("x", 20_000)
	ok(t, sendInTx(t, db, releasedBroker{broker}, "before", large, "after"))

	alerts := make(chan runtime.DeadLetter, 10)
	alert := func(_ context.Context, d runtime.DeadLetter) error {
		alerts <- d
		return nil
	}
	run(t, runtime.Config{Broker: broker, Store: db, OnDeadLetter: alert})
	letter := receive(t, alerts)
	storetest.Equal(t, fmt.Sprint(letter.Reason, " ", letter.Queue, " ", string(letter.Body) == large),
		"undeliverable charges true")
	wantError(t, errors.New(letter.LastError), "max_payload is 10000")
	awaitEmptyOutbox(t, db)
	storetest.Equal(t, bodiesAt(t, broker), map[string]int{"before": 1, "after": 1})
}

func TestRowsWithARaisedRetentionDrain(t *testing.T) {
	t.Parallel()
	broker, _, _ := open(t)
	db := stores["sqlite"](t)
	// The stream gets a shorter max age than the retention in the spec, which the outbox row carries.
	sub := subscribe(t, broker, driver.Queue{Name: "charges", Retention: time.Hour}, time.Hour)
	ok(t, sendInTx(t, db, broker, "row"))
	run(t, runtime.Config{Broker: broker, Store: db})
	storetest.Equal(t, string(fetch(t, sub, 1)[0].Body), "row")
	awaitEmptyOutbox(t, db)
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}
