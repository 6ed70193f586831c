//go:build unix

package testserver

import (
	"database/sql"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func connect(t *testing.T, driver, dsn string) (*sql.Conn, error) {
	db, err := sql.Open(driver, dsn)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db.Conn(t.Context())
}

func mustConnect(t *testing.T, driver, dsn string) *sql.Conn {
	t.Helper()
	conn, err := connect(t, driver, dsn)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// writeUntilRefused inserts rows and counts them, and returns the first error.
func writeUntilRefused(t *testing.T, conn *sql.Conn, commits *atomic.Int64) error {
	for {
		if _, err := conn.ExecContext(t.Context(), "INSERT INTO t VALUES (1)"); err != nil {
			return err
		}
		commits.Add(1)
	}
}

func TestFailOverKeepsEachCommitAndEachConnection(t *testing.T) {
	starts := map[string]func(testing.TB, ...string) *Server{"pgx": StartPostgres, "mysql": StartMySQL}
	for driver, start := range starts {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			primary := start(t, "--max_connections=37")
			proxy := primary.Proxy()
			_, err := mustConnect(t, driver, proxy.AppDSN).ExecContext(ctx, "CREATE TABLE t (n INT)")
			check(t, err)

			// Fail over twice while a connection writes. The second time, the primary is a promoted replica.
			var commits atomic.Int64
			for _, dsn := range []string{proxy.AppDSN, proxy.DSN} {
				old := mustConnect(t, driver, dsn)
				refused := make(chan error, 1)
				go func() { refused <- writeUntilRefused(t, old, &commits) }()

				replica := primary.Replica()
				primary.FailOver(replica)
				proxy.SwitchTo(replica)
				primary = replica

				if err := <-refused; !strings.Contains(err.Error(), "read-only") {
					t.Errorf("the old primary says %v, want that it is read-only", err)
				}
				check(t, old.PingContext(ctx))
				var rows int64
				check(t, mustConnect(t, driver, dsn).QueryRowContext(ctx, "SELECT COUNT(*) FROM t").Scan(&rows))
				if rows != commits.Load() || rows == 0 {
					t.Errorf("the new primary has %d rows, after %d commits", rows, commits.Load())
				}
			}

			_, err = mustConnect(t, driver, proxy.AppDSN).ExecContext(ctx, "INSERT INTO t VALUES (1)")
			check(t, err)

			query := map[string]string{"pgx": "SHOW max_connections", "mysql": "SELECT @@max_connections"}[driver]
			if got := primary.value(query); got != "37" {
				t.Errorf("a replica has max_connections %s, want its primary's option", got)
			}

			primary.LimitConnections(1)
			_, err = connect(t, driver, proxy.AppDSN)
			if err == nil || !strings.Contains(err.Error(), "connections") {
				t.Errorf("past the limit: got %v, want a refusal", err)
			}
			primary.LimitConnections(0)
			mustConnect(t, driver, proxy.AppDSN)
		})
	}
}

func TestASettingOfPgBouncerOverridesItsDefault(t *testing.T) {
	dsn := StartPgBouncer(t, "max_client_conn = 2").DSN + "/postgres?sslmode=disable"
	var err error
	for i := 0; i < 3 && err == nil; i++ {
		_, err = connect(t, "pgx", dsn)
	}
	if err == nil || !strings.Contains(err.Error(), "max_client_conn") {
		t.Errorf("got %v, want a refusal", err)
	}
}

// A busy machine only makes the proxy slower, so these bounds cannot fail by chance.
func TestAProxyIsNoFasterThanItIsTold(t *testing.T) {
	proxy := StartPgBouncer(t).Proxy()
	conn := mustConnect(t, "pgx", proxy.DSN+"/postgres?sslmode=disable&default_query_exec_mode=exec")
	for name, slow := range map[string]func(){
		"limit": func() { proxy.Limit(500_000) },
		"stall": func() { proxy.Stall(200 * time.Millisecond) },
	} {
		began := time.Now()
		slow()
		var text string
		check(t, conn.QueryRowContext(t.Context(), "SELECT repeat('x', 100000)").Scan(&text))
		if took := time.Since(began); took < 200*time.Millisecond || len(text) != 100_000 {
			t.Errorf("%s: %d bytes came in %v", name, len(text), took)
		}
		proxy.Limit(0)
	}
}
