package mysql_test

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/mysql"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	adapter = storetest.Adapter[*mysql.DB]{
		Empty: testserver.MySQL, Open: mysql.Open, Schema: mysql.Schema(),
		Connect: func(dsn string) (*sql.DB, error) { return sql.Open("mysql", dsn+"&multiStatements=true") },
	}
	open      = adapter.MustOpen
	ok        = storetest.OK
	wantError = storetest.WantError
)

func TestConformance(t *testing.T) {
	testserver.Need(t, "MYSQL")
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		db := open(t, testserver.MySQL(t))
		return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
	})
}

func TestConformanceOnOwnPoolWithOtherSettings(t *testing.T) {
	testserver.Need(t, "MYSQL")
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		const settings = "&clientFoundRows=true&interpolateParams=true&charset=latin1" +
			"&time_zone=%27-08%3A00%27&loc=Asia%2FTokyo"
		pool, err := adapter.Connect(testserver.MySQL(t) + settings)
		ok(t, err)
		t.Cleanup(func() { ok(t, pool.Close()) })
		pool.SetMaxOpenConns(4)
		pool.SetMaxIdleConns(4)
		db, err := mysql.New(t.Context(), pool)
		ok(t, err)
		return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
	})
}

func TestBatches(t *testing.T) {
	t.Parallel()
	storetest.Batches(t, open(t, testserver.MySQL(t)))
}

func TestTables(t *testing.T) { storetest.Tables(t, adapter) }

func BenchmarkSweep(b *testing.B) { storetest.Sweep(b, open(b, testserver.MySQL(b))) }

func BenchmarkBacklog(b *testing.B) { storetest.Backlog(b, open(b, testserver.MySQL(b))) }

func TestSettleOfSeveralFetches(t *testing.T) {
	storetest.SettleOfSeveralFetches(t, open(t, testserver.MySQL(t)))
}

func BenchmarkDrain(b *testing.B) { storetest.Drain(b, open(b, testserver.MySQL(b))) }

func TestOwnServer(t *testing.T) {
	server := testserver.StartMySQL(t)
	asURL := strings.NewReplacer("root@tcp(", "mysql://root@", ")", "").Replace(server.DSN)
	for dsn, cause := range map[string]string{
		strings.Replace(server.DSN, "root@", "root:sesame@", 1): "Access denied",
		strings.Replace(asURL, "root@", "root:open/sesame@", 1): "parse",
		"root:sesame@127.0.0.1":                                 "invalid DSN",
		strings.TrimSuffix(server.DSN, "qgen"):                  "names no database",
		server.DSN + "?autocommit=0":                            "autocommit is off",
	} {
		_, err := mysql.Open(t.Context(), dsn)
		wantError(t, err, cause)
		if strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
	db := open(t, asURL)
	storetest.Outage(t, db, db, server.Crash, func() { server.Start() })
}

func TestNothingCommitsAfterASwallowedDeadlock(t *testing.T) {
	ctx := t.Context()
	db := open(t, testserver.MySQL(t))
	db.Pool().MustExecContext(ctx, "CREATE TABLE accounts (id INT PRIMARY KEY, n INT)")
	db.Pool().MustExecContext(ctx, "CREATE TABLE effects (label TEXT)")
	db.Pool().MustExecContext(ctx, "INSERT INTO accounts VALUES (0, 0), (1, 0)")
	var locked, handlers sync.WaitGroup
	locked.Add(2)
	var results [2]error
	for i, key := range []string{"a", "b"} {
		handlers.Go(func() {
			_, results[i] = db.Complete(ctx, driver.Bid{Key: key}, driver.Route{}, func(tx driver.Tx) error {
				stmt, err := tx.PrepareContext(ctx, "INSERT INTO effects VALUES (?)")
				_, _ = tx.ExecContext(ctx, "UPDATE accounts SET n = n + 1 WHERE id = ?", i)
				locked.Done()
				locked.Wait()
				if err == nil {
					_ = tx.GetContext(ctx, new(int), "SELECT n FROM accounts WHERE id = ? FOR UPDATE", 1-i)
					_, _ = stmt.ExecContext(ctx, key)
				}
				return err
			})
		})
	}
	handlers.Wait()
	var effects, claims []string
	ok(t, db.Pool().SelectContext(ctx, &effects, "SELECT label FROM effects"))
	ok(t, db.Pool().SelectContext(ctx, &claims, "SELECT idempotency_key FROM qgen_processed_messages"))
	err := errors.Join(results[:]...)
	if !errors.Is(err, driver.ErrRolledBack) || len(effects) != 1 || !slices.Equal(effects, claims) {
		t.Errorf("got %v, the effects %q and the claims %q", err, effects, claims)
	}
}

func TestStatementsThatCommitAreRefused(t *testing.T) {
	ctx := t.Context()
	db := open(t, testserver.MySQL(t))
	_, err := db.Complete(ctx, driver.Bid{Key: "k"}, driver.Route{}, func(tx driver.Tx) error {
		for _, query := range []string{"CREATE TABLE t (n INT)", "truncate t", "LOCK TABLES t WRITE"} {
			_, err := tx.ExecContext(ctx, query)
			wantError(t, err, "a handler cannot run")
		}
		_, err := tx.ExecContext(ctx, "CREATE TEMPORARY TABLE t (n INT)")
		return err
	})
	ok(t, err)
}

// At repeatable read, a group's handlers would all read the snapshot of its first statement.
func TestAGroupSharesNoSnapshot(t *testing.T) {
	dsn := testserver.MySQL(t)
	var variable, value string
	const query = "SHOW VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')"
	ok(t, open(t, dsn).Pool().QueryRow(query).Scan(&variable, &value))
	for i, tc := range []struct {
		isolation, query string
		unfit            bool
	}{
		{"REPEATABLE-READ", "SELECT 1 FROM qgen_migrations", true},
		{"REPEATABLE-READ", "SELECT 1 FROM qgen_migrations FOR UPDATE", false},
		{"READ-COMMITTED", "SELECT 1 FROM qgen_migrations", false},
	} {
		db := open(t, dsn+"&"+variable+"=%27"+tc.isolation+"%27")
		bids := []driver.Bid{{Key: string(rune('a' + i))}}
		members, err := db.CompleteGroup(t.Context(), bids, driver.Route{}, func(_ int, tx driver.Tx) error {
			return tx.GetContext(t.Context(), new(int), tc.query)
		})
		ok(t, err)
		storetest.Equal(t, members, []driver.Member{{Won: !tc.unfit, Unfit: tc.unfit}})
	}
}
