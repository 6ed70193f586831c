package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	lib "modernc.org/sqlite/lib"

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
	d.Cause = cause
	d.Refused = func(err error) bool { return code(err) == lib.SQLITE_CONSTRAINT } // a deferred foreign key
	return d
}

// code returns SQLite's primary result code, or 0 for an error that has none.
func code(err error) int {
	if coded, ok := errors.AsType[interface {
		error
		Code() int
	}](err); ok {
		return coded.Code() & 0xFF
	}
	return 0
}

// busy reports SQLITE_BUSY and SQLITE_LOCKED. A driver other than ours has only the text.
func busy(err error) bool {
	if code := code(err); code != 0 {
		return code == lib.SQLITE_BUSY || code == lib.SQLITE_LOCKED
	}
	return strings.Contains(err.Error(), "database is locked")
}

func cause(err error) sqlstore.Cause {
	switch code(err) {
	case lib.SQLITE_FULL, lib.SQLITE_IOERR, lib.SQLITE_NOMEM:
		return sqlstore.Down
	case lib.SQLITE_TOOBIG, lib.SQLITE_CONSTRAINT, lib.SQLITE_MISMATCH:
		return sqlstore.BadValue
	case lib.SQLITE_ERROR, lib.SQLITE_PERM, lib.SQLITE_READONLY, lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB:
		return sqlstore.BadSetup
	}
	return sqlstore.Unknown
}

// ended uses that BEGIN fails inside a transaction. If it works, the store rolls the new one back.
func ended(ctx context.Context, conn *sql.Conn) bool {
	_, err := conn.ExecContext(ctx, "BEGIN")
	return err == nil || !strings.Contains(err.Error(), "within a transaction")
}
