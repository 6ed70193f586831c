package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/postgres/internal/sqlcdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	adapter = storetest.Adapter[*postgres.DB]{
		Empty: testserver.Postgres, Open: postgres.Open, Schema: postgres.Schema(),
		Connect: func(dsn string) (*sql.DB, error) { return sql.Open("pgx", dsn) },
	}
	open      = adapter.MustOpen
	ok        = storetest.OK
	wantError = storetest.WantError
)

func pair(db *postgres.DB) drivertest.Pair {
	return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
}

func TestConformance(t *testing.T) {
	testserver.Need(t, "POSTGRES")
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		return pair(open(t, testserver.Postgres(t)+"&pool_max_conns=6&timezone=America/Los_Angeles"))
	})
}

func TestConformanceOnOwnPoolBehindPgBouncer(t *testing.T) {
	bouncer := testserver.StartPgBouncer(t)
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		direct, err := url.Parse(testserver.PostgresDatabase(t))
		ok(t, err)
		pool, err := pgxpool.New(t.Context(), bouncer.DSN+direct.Path+"?sslmode=disable&default_query_exec_mode=exec")
		ok(t, err)
		t.Cleanup(pool.Close)
		db, err := postgres.New(t.Context(), pool)
		ok(t, err)
		t.Cleanup(func() { ok(t, db.Close()) })
		return pair(db)
	})
}

func TestConformanceOnOwnSQLPoolAtRepeatableRead(t *testing.T) {
	testserver.Need(t, "POSTGRES")
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		pool, err := adapter.Connect(testserver.Postgres(t) + "&default_transaction_isolation=repeatable%20read")
		ok(t, err)
		t.Cleanup(func() { ok(t, pool.Close()) })
		pool.SetMaxOpenConns(5)
		pool.SetMaxIdleConns(5)
		db, err := postgres.NewFromSQL(t.Context(), pool)
		ok(t, err)
		return pair(db)
	})
}

func TestBatches(t *testing.T) {
	t.Parallel()
	storetest.Batches(t, open(t, testserver.Postgres(t)))
}

func TestTables(t *testing.T) { storetest.Tables(t, adapter) }

func BenchmarkSweep(b *testing.B) { storetest.Sweep(b, open(b, testserver.Postgres(b))) }

func BenchmarkBacklog(b *testing.B) { storetest.Backlog(b, open(b, testserver.Postgres(b))) }

func TestSettleOfSeveralFetches(t *testing.T) {
	storetest.SettleOfSeveralFetches(t, open(t, testserver.Postgres(t)))
}

func BenchmarkDrain(b *testing.B) { storetest.Drain(b, open(b, testserver.Postgres(b))) }

func TestOwnServer(t *testing.T) {
	server := testserver.StartPostgres(t)
	for dsn, cause := range map[string]string{
		strings.Replace(server.DSN, "open-", "wrong-", 1):      "password authentication failed",
		strings.Replace(server.DSN, "/postgres?", "/nope?", 1): `database "nope" does not exist`,
		"postgres://qgen:open/sesame@127.0.0.1/postgres":       "parse",
	} {
		_, err := postgres.Open(t.Context(), dsn)
		wantError(t, err, cause)
		if strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
	db := open(t, server.DSN)
	storetest.Outage(t, db, db, server.Crash, func() { server.Start() })
}

func sqlcDatabase(t *testing.T) *postgres.DB {
	db := open(t, testserver.Postgres(t))
	schema, err := os.ReadFile("internal/sqlcdb/schema.sql")
	ok(t, err)
	db.Pool().MustExecContext(t.Context(), string(schema))
	return db
}

func TestSqlcInAHandlerAndInTheApplicationsTransaction(t *testing.T) {
	db := sqlcDatabase(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	cfg := runtime.Config{Broker: db, Store: db}
	for order, outcome := range map[int64]error{1: errors.New("rolled back"), 10: nil} {
		err := pgx.BeginFunc(ctx, db.PgxPool(), func(tx pgx.Tx) error {
			producer := payments.NewPaymentsProducer(cfg.Sender(tx))
			ok(t, producer.SendChargeRequested(ctx, payments.ChargeRequested{OrderID: order, Amount: 1}))
			return outcome
		})
		if !errors.Is(err, outcome) {
			t.Fatal(err)
		}
	}

	var kept *sqlcdb.Queries
	var seen string
	ok(t, runtime.Run(ctx, cfg, payments.NewPaymentsConsumer(storetest.Handler(
		func(ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, d runtime.Delivery) error {
			q := sqlcdb.New(postgres.Pgx(tx))
			err := q.Charge(ctx, sqlcdb.ChargeParams{OrderID: msg.OrderID, Tags: []string{"a", "b"}})
			_, copyErr := q.CopyCharges(ctx, []int64{11, 12})
			q.ChargeEach(ctx, []int64{13, 14}).QueryRow(func(_ int, _ int64, rowErr error) {
				err = errors.Join(err, rowErr)
			})
			tags, tagsErr := q.Tags(ctx, msg.OrderID)
			_, noRow := q.Tags(ctx, -1)
			orders, ordersErr := q.Orders(ctx)
			rows, _ := postgres.Pgx(tx).Query(ctx, "SELECT order_id FROM charges ORDER BY 1 LIMIT 1")
			maps, mapsErr := pgx.CollectRows(rows, pgx.RowToMap)
			if err := errors.Join(err, copyErr, tagsErr, ordersErr, mapsErr); err != nil {
				t.Error(err)
			}
			if d.Attempt == 1 {
				return errors.New("planned failure")
			}
			kept = q
			seen = fmt.Sprint(tags, orders, maps, errors.Is(noRow, pgx.ErrNoRows))
			stop()
			_, err = postgres.Pgx(tx).Query(ctx, "SELECT 1") // The handler leaves these rows open.
			return err
		}))))

	orders, err := sqlcdb.New(db.PgxPool()).Orders(t.Context())
	ok(t, err)
	storetest.Equal(t, seen, "[a b] [10 11 12 13 14] [map[order_id:10]] true")
	storetest.Equal(t, orders, []int64{10, 11, 12, 13, 14})
	_, err = kept.Tags(t.Context(), 10)
	wantError(t, err, "transaction is over")
}

func TestSwallowedErrorCommitsNothing(t *testing.T) {
	ctx := t.Context()
	db := sqlcDatabase(t)
	won, err := db.Complete(ctx, driver.Bid{Key: "k"}, driver.Route{}, func(tx driver.Tx) error {
		_, err := postgres.Pgx(tx).Exec(ctx, "COMMIT")
		wantError(t, err, "cannot run COMMIT")
		for range 2 {
			_ = sqlcdb.New(postgres.Pgx(tx)).Charge(ctx, sqlcdb.ChargeParams{OrderID: 1, Tags: []string{}})
		}
		return nil
	})
	wantError(t, err, "duplicate key")
	if won || !errors.Is(err, driver.ErrRolledBack) {
		t.Errorf("got %v, %v", won, err)
	}
}
