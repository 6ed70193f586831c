package postgres

import (
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// What a handler leaves in a session must reach neither qgen's statements nor the next handler.
const (
	// resetSettings is cheap enough to follow each transaction, so it also undoes what a function has set.
	resetSettings = "; RESET ALL; RESET ROLE"
	// resetSession does what DISCARD ALL does, but keeps the prepared statements that the driver relies on.
	resetSession = "; RESET SESSION AUTHORIZATION" + resetSettings +
		"; CLOSE ALL; UNLISTEN *; DISCARD TEMP; SELECT pg_advisory_unlock_all()"
)

// A session is how the sessions of a pool are set before any handler has used them.
type session struct {
	backslashes bool // whether a backslash escapes the next character in a plain string
	// restoreSettings sets again what has been set with SET. A pooler passes on the client's settings
	// in that way, so a reset would lose them.
	restoreSettings string
	// restoreAccess sets the role and the search path again.
	restoreAccess string
	// hasPartitions says that the search path leads to a table of messages which its owner has partitioned.
	hasPartitions bool
}

func readSession(ctx context.Context, pool *sql.DB, isPgx bool) (session, error) {
	const query = `SELECT current_setting('standard_conforming_strings') = 'off', COALESCE((
		SELECT string_agg(format('; SELECT set_config(%L, %L, false)', name, setting), '')
		FROM pg_settings WHERE source = 'session'), ''),
		format('; SELECT set_config(%L, %L, false), set_config(%L, %L, false)',
			'role', current_setting('role'), 'search_path', current_setting('search_path')),
		EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('qgen_messages') AND (relkind = 'p' OR relhassubclass))`
	var args []any
	if isPgx {
		args = []any{pgx.QueryExecModeExec} // Do not prepare the query, as a pooler may not allow that.
	}
	var s session
	row := pool.QueryRowContext(ctx, query, args...)
	err := row.Scan(&s.backslashes, &s.restoreSettings, &s.restoreAccess, &s.hasPartitions)
	return s, err
}

// cleanUp returns what follows a handler's transaction. If the application may set up sessions with
// code of its own, a reset would undo that. A session that a handler has changed is then closed instead.
func (s session) cleanUp(hasSetUp bool) sqldb.CleanUpFunc {
	afterChange := sqldb.Cleanup{SQL: resetSession + s.restoreSettings, Discard: hasSetUp}
	usual := sqldb.Cleanup{SQL: resetSettings + s.restoreSettings}
	if hasSetUp {
		// A function could change the role or the search path unnoticed, and that would stop the queue.
		usual.SQL = s.restoreAccess
	}
	return func(changedSession bool) sqldb.Cleanup {
		if changedSession {
			return afterChange
		}
		return usual
	}
}

// disconnect closes a connection of pgx, so that its pool does not keep it.
func disconnect(driverConn any) {
	if conn, ok := driverConn.(*stdlib.Conn); ok {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Conn().Close(ctx) // The connection is closed even if the server does not answer.
	}
}
