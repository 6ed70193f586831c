package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// dialect is SQLite, for connections that have the given busy_timeout between qgen's transactions.
func dialect(busyTimeout int) *sqlstore.Dialect {
	// The store waits for the lock itself. SQLite's own wait sleeps up to 100 ms at a time, so it
	// would miss the moments at which a busy process lets others in.
	d := sqlstore.SQLite()
	d.Begin = "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE"
	d.BeginOwn, d.Reset = []string{d.Begin}, fmt.Sprintf("PRAGMA busy_timeout = %d", busyTimeout)
	d.SingleWriter, d.Transient, d.Ended = true, busy, ended
	return d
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
