package faults_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/postgres"
)

// leaveAndLook has each handler check that look returns want, run one of leave, and send through its tx.
func leaveAndLook(s *service, look, want string, leave ...string) {
	s.t.Helper()
	s.cfg.Workers = 2
	n := 4 * len(leave)
	s.send("orders", numbered("", n)...)
	s.run(transactional("orders", noRetries(), func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		var got string
		if err := tx.GetContext(ctx, &got, look); err != nil || got != want {
			s.t.Errorf("a handler found %q (%v), and not %q", got, err, want)
		}
		if err := record(ctx, tx, msg, d); err != nil {
			return err
		}
		var i int
		_, _ = fmt.Sscan(msg.ID, &i)
		if _, err := tx.ExecContext(ctx, leave[i%len(leave)]); err != nil {
			return err
		}
		return sendVia(ctx, tx, "receipts", msg.ID)
	}))
	s.awaitCount("qgen_messages WHERE queue = 'orders'", 0)
	equal(s.t, []any{s.letters(), s.count("effects"), s.count("qgen_messages")}, []any{[]string(nil), n, n})
}

func TestWhatAHandlerLeavesInAPostgresSessionIsGone(t *testing.T) {
	const look = `SELECT concat_ws(' ', NULLIF(current_setting('app.tenant', true), ''), to_regclass('pg_temp.scratch'),
		(SELECT 'locked' FROM pg_locks WHERE pid = pg_backend_pid() AND objid = 7 AND locktype = 'advisory'),
		current_setting('TimeZone'), NULLIF(current_setting('app.service', true), ''))`
	visible := []string{
		"SET search_path TO tenant", "SET LOCAL search_path TO tenant", "SET app.tenant = 'north'; SET TIME ZONE 'UTC'",
		"SELECT set_config('search_path', 'tenant', false)", "CREATE TEMP TABLE scratch (n INT)",
		"SELECT pg_advisory_lock_shared(7)", "SET default_transaction_read_only = on",
	}
	const zone = "&timezone=Asia/Tokyo"
	onEach(t, "open pooler hooks sql", func(t *testing.T, kind string) {
		var db *postgres.DB
		var err error
		want, leave := "Asia/Tokyo", visible
		switch kind {
		case "open":
			db, err = postgres.Open(t.Context(), testserver.Postgres(t)+zone)
			leave = append([]string{"SELECT enter_tenant()"}, visible...)
		case "pooler":
			db, err = postgres.Open(t.Context(), behindPooler(t, zone+"&default_query_exec_mode=exec", "default_pool_size = 3"))
			leave = append([]string{"SELECT enter_tenant()"}, visible...)
		case "hooks":
			db, err = postgres.New(t.Context(), poolWithHook(t, testserver.Postgres(t)+zone))
			want += " shop"
			leave = append([]string{"SELECT enter_schema()"}, visible...)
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
		leaveAndLook(s, look, want, leave...)
	})
}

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
	leaveAndLook(s, "SELECT CONCAT_WS(' ', @tenant, @@autocommit + 0, IS_USED_LOCK('"+lock+"') <=> CONNECTION_ID())", "1 0",
		"USE mysql", "SET @tenant = 'north'", "SET autocommit = 0", "CALL enter_tenant()", "SELECT 'north' INTO @tenant",
		"CREATE TEMPORARY TABLE effects (other INT)", "SELECT GET_LOCK('"+lock+"', 0)")
}

func TestWhatAHandlerLeavesOnAnSQLiteConnectionIsGone(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	leaveAndLook(s, "SELECT 'a' LIKE 'A'", "1", "PRAGMA case_sensitive_like = ON", "CREATE TEMP TABLE effects (other)")
}
