package faults_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/postgres"
)

func TestAnOutageIsReportedOnceAMinuteAndSpendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		store := &scriptedStore{hook: func(string, string) error {
			if time.Since(start) < 170*time.Second {
				return driver.Mark(errPlanned, driver.ErrUnavailable)
			}
			return nil
		}}
		b := newScriptedBroker("1", "2")
		actions := make(chan driver.Action, 10)
		reports := make(chan string, 10)
		b.settle = func(s driver.Settlement) error {
			actions <- s.Action
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		cfg := runtime.Config{
			Broker: b,
			Store:  store,
			Logger: slog.New(slog.DiscardHandler),
			OnError: func(_ context.Context, err error) {
				reports <- err.Error()
				panic("a hook that panics stops nothing")
			},
		}

		ok(t, runtime.Run(ctx, cfg, external("orders", noRetries(), succeed)))
		equal(t, len(actions), 2)
		equal(t, <-actions, driver.Ack)
		equal(t, <-actions, driver.Ack)
		equal(t, len(reports), 2)
		equal(t, <-reports, "qgen: queue orders: cannot claim a key: planned failure")
	})
}

func TestAWrongConfigurationIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	reports := make(chan error, 1)
	s.cfg.OnError = func(_ context.Context, err error) { reports <- err }
	s.cfg.Lease = time.Second
	s.exec("ALTER TABLE qgen_processed_messages RENAME TO away")

	s.send("orders", "1")
	s.run(transactional("orders", noRetries(), writeEffect))
	err := await(t, reports)
	wantError(t, err, "no such table: qgen_processed_messages")
	equal(t, errors.Is(err, driver.ErrMisconfigured), true)

	s.exec("ALTER TABLE away RENAME TO qgen_processed_messages")
	s.awaitCount("effects", 1)
	s.wantNoDeadLetters()
}

func TestRowsForABrokerThatIsGoneAreReported(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	s.cfg.Broker = newService(t, "sqlite", ":memory:").db
	s.exec(`INSERT INTO qgen_messages (id, lane, queue, retention_seconds, header, body, sent_at, due_at)
		VALUES ('1', 'outbox:', 'orders', 3600, '{"qgen-broker":"0123456789abcdef"}', '{}', 0, 0)`)
	s.run()
	s.awaitLog(`level=ERROR msg="cannot relay messages for another broker"`)
	s.exec("UPDATE qgen_messages SET header = NULL")
	s.awaitCount("qgen_messages", 0)
}

// An application of the first release may have been granted that release's tables, and nothing else.
func TestAUserWhoMayNotUseTheNewTablesGoesOnWithoutThem(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	owner := newService(t, "postgres", server.DSN)
	owner.exec(
		"GRANT ALL ON effects, qgen_migrations, qgen_messages, qgen_processed_messages, qgen_dead_letters TO app",
		"REVOKE CREATE ON SCHEMA public FROM app",
	)
	handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		if d.Attempt < 3 {
			return errPlanned
		}
		return writeEffect(ctx, tx, msg, d)
	}

	// At first the newer tables exist, but the user may not read them. Then they are gone, and it may not create them.
	for i, change := range []string{
		"SELECT 1",
		"DROP TABLE qgen_attempts, qgen_queues, qgen_services, qgen_dead_letter_headers; " +
			"DELETE FROM qgen_migrations WHERE version > 1",
	} {
		owner.exec(change)
		db, err := postgres.Open(t.Context(), server.AppDSN)
		ok(t, err)
		defer func() { ok(t, db.Close()) }()

		s := serviceOn(t, db)
		s.send("orders", strconv.Itoa(i))
		stop := s.run(transactional("orders", withRetries(), handle))
		s.awaitCount("effects", i+1)
		s.awaitLog("the store keeps no log of attempts")
		stop()
	}
}
