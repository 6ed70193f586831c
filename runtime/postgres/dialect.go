package postgres

import (
	"context"
	"database/sql"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

//go:embed 001.sql
var version1 string

//go:embed 002.sql
var version2 string

// channel is where a send announces its lane.
const channel = "qgen"

var dialect = &sqlstore.Dialect{
	Driver: "pgx",
	Now:    "(EXTRACT(EPOCH FROM statement_timestamp()) * 1000)::bigint",
	Poll:   100 * time.Millisecond,

	Migrations: []sqlstore.Migration{{SQL: version1, Oldest: 1}, {SQL: version2, Oldest: 1}},
	Migrated:   "SELECT COUNT(to_regclass('qgen_migrations'))",
	Lock:       "SELECT 1 FROM pg_advisory_xact_lock(1902601582)", // "qgen" in ASCII

	Begin:     "BEGIN",
	BeginWith: beginWith,
	BeginOwn:  []string{"BEGIN ISOLATION LEVEL READ COMMITTED"},
	// In a transaction that has failed, a bare COMMIT rolls back and reports no error.
	Commit: "SELECT 1; COMMIT",
	Sound:  sound,
	Syntax: sqltext.Syntax{DollarQuotes: true},

	Disconnect: disconnect,
	Locate:     "SELECT relnamespace::regnamespace::text || '.' FROM pg_class WHERE oid = to_regclass('qgen_messages')",
	TryLockKey: "WHERE pg_try_advisory_xact_lock(hashtextextended(?, 0))",

	IfNew:    "ON CONFLICT DO NOTHING",
	OrUpdate: "ON CONFLICT ({key}) DO UPDATE SET",
	Notify:   "WITH sent AS (%s) SELECT pg_notify('" + channel + "', ?)",
	// With IN, the planner may run the subquery more than once, and lease more than the limit.
	Lease: "UPDATE qgen_messages" + sqlstore.LeaseSet +
		" WHERE seq = ANY (ARRAY (SELECT seq FROM qgen_messages" + sqlstore.LeaseDue + " FOR UPDATE SKIP LOCKED)) RETURNING " + sqlstore.LeaseColumns,
	Update: "UPDATE qgen_messages",
	Delete: "DELETE FROM qgen_messages",

	ClaimsByKey:  "qgen_processed_messages",
	DeleteClaims: "DELETE FROM qgen_processed_messages",
	ClaimAll: "INSERT INTO " + sqlstore.ClaimColumns + " SELECT " + sqlstore.DoneValues +
		", ?, ?, * FROM unnest(?::text[], ?::text[], ?::text[]) ON CONFLICT DO NOTHING RETURNING idempotency_key",
	KeepsPrepared: true,
	Replan:        pgx.QueryExecModeExec,

	Transient: transient,
	Refused:   refused,
	Cause:     cause,
	Advice:    advice,
}

func beginWith(ctx context.Context, conn *sql.Conn, query string, args []any) (rows int64, _ error) {
	var batch pgx.Batch
	batch.Queue("BEGIN")
	batch.Queue(query, args...).Exec(func(tag pgconn.CommandTag) error {
		rows = tag.RowsAffected()
		return nil
	})
	err := conn.Raw(func(c any) error { return c.(*stdlib.Conn).Conn().SendBatch(ctx, &batch).Close() })
	return rows, err
}

// sound asks what the server said with its last reply.
func sound(conn *sql.Conn) (ok bool) {
	_ = conn.Raw(func(c any) error { // a closed connection is not sound
		native, isPgx := c.(*stdlib.Conn)
		ok = isPgx && native.Conn().PgConn().TxStatus() == 'T'
		return nil
	})
	return ok
}
