package postgres

import (
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// What a handler leaves in a session must reach neither qgen's statements nor the next handler.
const (
	// resetSettings is cheap enough to follow each transaction, so it also undoes what a function has set.
	resetSettings = "; RESET ALL; RESET ROLE"
	// resetSession is DISCARD ALL, but for the prepared statements that the driver counts on.
	resetSession = "; RESET SESSION AUTHORIZATION" + resetSettings +
		"; CLOSE ALL; UNLISTEN *; DISCARD TEMP; SELECT pg_advisory_unlock_all()"
)

// newDialect returns the dialect for the sessions of pool. If the application may set them up with
// code of its own, a reset would undo that, so a session that a handler has changed is closed instead.
func newDialect(ctx context.Context, pool *sql.DB, mayBeSetUp bool) (*sqlstore.Dialect, error) {
	// A pooler passes the client's settings on with SET, so a reset must be followed by them.
	const query = `SELECT current_setting('standard_conforming_strings') = 'off', COALESCE((
		SELECT string_agg(format('; SELECT set_config(%L, %L, false)', name, setting), '')
		FROM pg_settings WHERE source = 'session'), ''),
		format('; SELECT set_config(%L, %L, false), set_config(%L, %L, false)',
			'role', current_setting('role'), 'search_path', current_setting('search_path'))`
	d := *dialect
	args := []any{d.Replan} // which also keeps the query from being prepared
	if _, isPgx := pool.Driver().(*stdlib.Driver); !isPgx {
		d.Replan, d.KeepsPrepared, args = nil, false, nil
	}
	var restore, restoreAccess string
	err := pool.QueryRowContext(ctx, query, args...).Scan(&d.Syntax.Backslashes, &restore, &restoreAccess)
	if err != nil {
		return nil, err
	}
	afterChange, otherwise := resetSession+restore, resetSettings+restore
	if mayBeSetUp {
		otherwise = restoreAccess // A function that has changed these would stop the queue.
	}
	d.CleanUp = func(changedSession bool) sqlstore.Cleanup {
		if changedSession {
			return sqlstore.Cleanup{SQL: afterChange, Discard: mayBeSetUp}
		}
		return sqlstore.Cleanup{SQL: otherwise}
	}
	return &d, nil
}

// disconnect closes a connection of pgx, so that its pool does not keep it.
func disconnect(driverConn any) {
	if conn, ok := driverConn.(*stdlib.Conn); ok {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Conn().Close(ctx) // it is closed, whether or not the server has heard
	}
}
