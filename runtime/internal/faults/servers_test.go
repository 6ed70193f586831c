package faults_test

import (
	"context"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/postgres"
)

func startServer(t *testing.T, kind string) *testserver.Server {
	if kind == "mysql" {
		return testserver.StartMySQL(t)
	}
	return testserver.StartPostgres(t)
}

func TestWorkGoesOnAtTheNewPrimary(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		primary := startServer(t, kind)
		proxy := primary.Proxy()
		consumer := newService(t, kind, proxy.AppDSN)
		producer := newService(t, kind, proxy.AppDSN)
		inTx := newService(t, kind, proxy.AppDSN)
		consumer.run(transactional("orders", noRetries(), writeEffect))
		producer.send("orders", numbered("before", 50)...)
		consumer.awaitCount("qgen_messages", 0)

		replica := primary.Replica()
		primary.FailOver(replica)
		proxy.SwitchTo(replica)

		// The consumer is idle, so it has only been reading, and reads still work on the old primary.
		producer.send("orders", numbered("after", 50)...)
		eventually(t, func() string { return "a send in a transaction stays on the old primary" }, func() bool {
			tx, err := inTx.db.Pool().BeginTx(t.Context(), nil)
			if err != nil {
				return false
			}
			defer func() { _ = tx.Rollback() }() // does nothing after a commit
			if err := sendVia(t.Context(), inTx.cfg.Sender(tx), "orders", "in a transaction"); err != nil {
				return false
			}
			return tx.Commit() == nil
		})

		observer := newService(t, kind, replica.AppDSN)
		observer.awaitCount("effects", 101)
		observer.awaitCount("qgen_messages", 0)
		observer.wantNoDeadLetters()
	})
}

func TestALostConnectionCostsNoAttempt(t *testing.T) {
	onEach(t, "postgres mysql postgres,hold", func(t *testing.T, kind string) {
		kind, hold := strings.CutSuffix(kind, ",hold")
		s := newService(t, kind, emptyDSN(t, kind))
		idQuery := "SELECT pg_backend_pid()"
		kill := "SELECT pg_terminate_backend(%s, 60000)"
		if kind == "mysql" {
			idQuery = "SELECT CONNECTION_ID()"
			kill = "KILL %s"
		}

		// The first two runs have their own connection killed.
		var runs atomic.Int32
		work := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			if run := runs.Add(1); run <= 2 {
				var id string
				_ = tx.GetContext(ctx, &id, idQuery)
				s.exec(strings.Replace(kill, "%s", id, 1))
				if run == 2 { // The first run fails at its write, and the second at its commit.
					return nil
				}
			}
			return writeEffect(ctx, tx, msg, d)
		}

		settings := noRetries()
		settings.HoldInDoubt = hold
		consumer := transactional("orders", settings, work)
		if hold {
			consumer = external("orders", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
				return d.Commit(ctx, func(tx runtime.Tx) error { return work(ctx, tx, msg, d) })
			})
		}

		s.send("orders", "1")
		s.run(consumer)
		s.awaitCount("qgen_messages", 0)
		s.wantNoDeadLetters()
		equal(t, s.count("effects"), 1)
	})
}

// runWithTooFewConnections runs four replicas of a service on dsn. Their transactions want more connections than
// there are, while external effects under hold need their leases renewed. It calls limit before they start to consume.
//
// The test reads the tables through unlimitedDSN. A full pooler would let its query wait for two minutes.
func runWithTooFewConnections(t *testing.T, kind, dsn, unlimitedDSN string, limit func()) {
	const orders, payouts = 400, 12
	var replicas []*service
	for range 4 {
		replicas = append(replicas, newService(t, kind, dsn))
	}
	observer := newService(t, kind, unlimitedDSN)
	observer.send("orders", numbered("order", orders)...)
	observer.send("payouts", numbered("payout", payouts)...)
	limit()

	hold := noRetries()
	hold.HoldInDoubt = true
	charge := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		time.Sleep(100 * time.Millisecond) // the handler's work
		return writeEffect(ctx, tx, msg, d)
	}
	payOut := func(ctx context.Context, msg order, d runtime.Delivery) error {
		select {
		case <-time.After(5 * time.Second): // the call to the provider, which outlasts the lease
			return commitEffect(ctx, msg, d)
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	var stops []func()
	for _, s := range replicas {
		s.cfg.Lease = 4 * time.Second
		stop := s.run(transactional("orders", noRetries(), charge), external("payouts", hold, payOut))
		stops = append(stops, stop)
	}

	observer.awaitCount("qgen_messages", 0)
	for _, stop := range stops {
		stop()
	}
	observer.awaitCount("effects", orders+payouts)
	observer.wantNoDeadLetters()
}

func TestReplicasShareTooFewConnections(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		server := startServer(t, kind)
		runWithTooFewConnections(t, kind, server.AppDSN, server.DSN, func() { server.LimitConnections(16) })
	})
}

// behindPooler starts PgBouncer with the given settings, and returns the DSN that reaches a database through it. The
// query is added to the DSN.
func behindPooler(t *testing.T, directDSN, query string, settings ...string) string {
	direct, err := url.Parse(directDSN)
	ok(t, err)
	return testserver.StartPgBouncer(t, settings...).DSN + direct.Path + "?sslmode=disable" + query
}

func TestReplicasShareAFullPooler(t *testing.T) {
	settings := map[string][]string{
		"few-clients":  {"max_client_conn = 14"},
		"few-sessions": {"pool_mode = session", "default_pool_size = 14"},
		"few-servers":  {"default_pool_size = 4"},
	}
	onEach(t, "few-clients few-sessions few-servers", func(t *testing.T, kind string) {
		direct := testserver.PostgresDatabase(t)
		dsn := behindPooler(t, direct, "&default_query_exec_mode=exec", settings[kind]...)
		runWithTooFewConnections(t, "postgres", dsn, direct, func() {})
	})
}

func TestAPoolerWithoutPreparedStatementsIsNamed(t *testing.T) {
	t.Parallel()
	dsn := behindPooler(t, testserver.PostgresDatabase(t), "", "default_pool_size = 1")

	// The second Open at the latest finds the prepared statements of the first in the pooler's only session.
	var err error
	for range 2 {
		var db *postgres.DB
		db, err = postgres.Open(t.Context(), dsn)
		if err != nil {
			break
		}
		ok(t, db.Close())
	}
	wantError(t, err, "default_query_exec_mode=exec")
}

func TestSlowQueuesLeaveTransactionsForAThird(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		s := newService(t, kind, emptyDSN(t, kind))
		released, _ := gate(t)
		var running atomic.Int32
		var once sync.Once
		busy := make(chan struct{})
		slow := func(context.Context, runtime.Tx, order, runtime.Delivery) error {
			if running.Add(1) == 13 { // The store allows 14 transactions, and keeps one for the third queue.
				once.Do(func() { close(busy) })
			}
			<-released
			return nil
		}

		settings := noRetries()
		settings.Timeout = time.Hour
		s.send("slow", numbered("", 20)...)
		s.send("slower", numbered("", 20)...)
		s.run(
			transactional("slow", settings, slow),
			transactional("slower", settings, slow),
			transactional("fast", settings, writeEffect),
		)

		await(t, busy)
		s.send("fast", numbered("", 30)...)
		s.awaitCount("effects", 30)
	})
}
