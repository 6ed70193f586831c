package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

//go:embed 001.sql
var version1 string

// dialect is SQLite, for connections that have the given busy_timeout between qgen's transactions.
func dialect(busyTimeout int) *sqlstore.Dialect {
	// The store waits for the lock itself. SQLite's own wait sleeps up to 100 ms at a time, so it
	// would miss the moments at which a busy process lets others in.
	const begin = "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE"
	return &sqlstore.Dialect{
		Driver:     "sqlite3",
		Now:        "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
		Migrations: []sqlstore.Migration{{SQL: version1, Oldest: 1}},
		Migrated:   "SELECT COUNT(*) FROM sqlite_master WHERE name = 'qgen_migrations'",
		Poll:       50 * time.Millisecond,

		Begin:        begin,
		BeginOwn:     []string{begin},
		Commit:       "COMMIT",
		Reset:        fmt.Sprintf("PRAGMA busy_timeout = %d", busyTimeout),
		SingleWriter: true,

		IfNew: "ON CONFLICT DO NOTHING",
		Lease: "UPDATE qgen_messages" + sqlstore.LeaseSet +
			" WHERE seq IN (SELECT seq FROM qgen_messages" + sqlstore.LeaseDue + ") RETURNING " + sqlstore.LeaseColumns,
		Update: "UPDATE qgen_messages",
		Delete: "DELETE FROM qgen_messages",

		Transient: busy,
		Ended:     ended,
	}
}

// busy reports SQLITE_BUSY and SQLITE_LOCKED. A driver other than ours has only the text.
func busy(err error) bool {
	if coded, ok := errors.AsType[interface {
		error
		Code() int
	}](err); ok {
		primary := coded.Code() & 0xFF
		return primary == 5 || primary == 6
	}
	return strings.Contains(err.Error(), "database is locked")
}

// ended uses that BEGIN fails inside a transaction. If it works, the store rolls the new one back.
func ended(ctx context.Context, conn *sql.Conn) bool {
	_, err := conn.ExecContext(ctx, "BEGIN")
	return err == nil || !strings.Contains(err.Error(), "within a transaction")
}
