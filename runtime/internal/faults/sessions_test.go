package faults_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/postgres"
)

// wantCleanSessions checks that no handler sees what another left in its database session. Each handler expects the
// query inspect to return want, then runs one of the statements in dirty, and then sends through its transaction.
func wantCleanSessions(s *service, inspect, want string, dirty ...string) {
	s.t.Helper()
	handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		var got string
		if err := tx.GetContext(ctx, &got, inspect); err != nil || got != want {
			s.t.Errorf("a handler found %q (%v), and not %q", got, err, want)
		}
		if err := writeEffect(ctx, tx, msg, d); err != nil {
			return err
		}

		i, _ := strconv.Atoi(msg.ID) // each id below is a number
		if _, err := tx.ExecContext(ctx, dirty[i%len(dirty)]); err != nil {
			return err
		}
		return sendVia(ctx, tx, "receipts", msg.ID)
	}

	s.cfg.Workers = 2
	n := 4 * len(dirty)
	s.send("orders", numbered("", n)...)
	s.run(transactional("orders", noRetries(), handle))
	s.awaitCount("qgen_messages WHERE queue = 'orders'", 0)
	s.wantNoDeadLetters()
	equal(s.t, s.count("effects"), n)
	equal(s.t, s.count("qgen_messages"), n)
}

func TestWhatAHandlerLeavesInAPostgresSessionIsGone(t *testing.T) {
	const inspect = `SELECT concat_ws(' ',
		NULLIF(current_setting('app.tenant', true), ''),
		to_regclass('pg_temp.scratch'),
		(SELECT 'locked' FROM pg_locks WHERE pid = pg_backend_pid() AND objid = 7 AND locktype = 'advisory'),
		current_setting('TimeZone'),
		NULLIF(current_setting('app.service', true), ''))`

	// The text of these statements shows that they change the session. That of a function's call does not.
	visible := []string{
		"SET search_path TO tenant",
		"SET LOCAL search_path TO tenant",
		"SET app.tenant = 'north'; SET TIME ZONE 'UTC'",
		"SELECT set_config('search_path', 'tenant', false)",
		"CREATE TEMP TABLE scratch (n INT)",
		"SELECT pg_advisory_lock_shared(7)",
		"SET default_transaction_read_only = on",
	}
	const zone = "&timezone=Asia/Tokyo"

	onEach(t, "open pooler hooks sql", func(t *testing.T, kind string) {
		var db *postgres.DB
		var err error
		want := "Asia/Tokyo"
		dirty := visible
		switch kind {
		case "open":
			db, err = postgres.Open(t.Context(), testserver.Postgres(t)+zone)
			dirty = append([]string{"SELECT enter_tenant()"}, visible...)
		case "pooler":
			direct := testserver.PostgresDatabase(t)
			dsn := behindPooler(t, direct, zone+"&default_query_exec_mode=exec", "default_pool_size = 3")
			db, err = postgres.Open(t.Context(), dsn)
			dirty = append([]string{"SELECT enter_tenant()"}, visible...)
		case "hooks":
			db, err = postgres.New(t.Context(), poolWithHook(t, testserver.Postgres(t)+zone))
			want += " shop"
			dirty = append([]string{"SELECT enter_schema()"}, visible...)
		case "sql":
			pool, openErr := sql.Open("pgx", testserver.Postgres(t)+zone)
			ok(t, openErr)
			t.Cleanup(func() { _ = pool.Close() })
			db, err = postgres.NewFromSQL(t.Context(), pool)
		}
		ok(t, err)
		t.Cleanup(func() { _ = db.Close() })

		s := serviceOn(t, db)
		s.exec(`CREATE FUNCTION enter_tenant() RETURNS void LANGUAGE plpgsql
			AS 'BEGIN SET search_path TO tenant; SET app.tenant = north; END'`,
			`CREATE FUNCTION enter_schema() RETURNS void LANGUAGE plpgsql AS 'BEGIN SET search_path TO tenant; END'`)
		wantCleanSessions(s, inspect, want, dirty...)
	})
}

// poolWithHook returns a pool that sets a variable in each new session, which a reset must not lose.
func poolWithHook(t *testing.T, dsn string) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(dsn)
	ok(t, err)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SET app.service = 'shop'")
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(t.Context()), config)
	ok(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func TestWhatAHandlerLeavesInAMySQLSessionIsGone(t *testing.T) {
	t.Parallel()
	s := newService(t, "mysql", testserver.MySQL(t))
	s.exec("CREATE PROCEDURE enter_tenant() SET @tenant = 'north'")
	lock := strings.ToLower(rand.Text())
	inspect := "SELECT CONCAT_WS(' ', @tenant, @@autocommit + 0, IS_USED_LOCK('" + lock + "') <=> CONNECTION_ID())"
	wantCleanSessions(s, inspect, "1 0",
		"USE mysql",
		"SET @tenant = 'north'",
		"SET autocommit = 0",
		"CALL enter_tenant()",
		"SELECT 'north' INTO @tenant",
		"CREATE TEMPORARY TABLE effects (other INT)",
		"SELECT GET_LOCK('"+lock+"', 0)",
	)
}

func TestWhatAHandlerLeavesOnAnSQLiteConnectionIsGone(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	wantCleanSessions(s, "SELECT 'a' LIKE 'A'", "1",
		"PRAGMA case_sensitive_like = ON",
		"CREATE TEMP TABLE effects (other)",
	)
}
