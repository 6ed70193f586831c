package sqlite

import (
	"errors"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A codedError is an error of modernc.org/sqlite.
type codedError interface {
	error
	Code() int
}

// code returns SQLite's primary result code, or 0 for an error that has none.
func code(err error) int {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.Code() & 0xFF
	}
	return 0
}

// isBusy reports whether err is SQLITE_BUSY or SQLITE_LOCKED. The errors of other drivers have no
// code, so for those it goes by the text.
func isBusy(err error) bool {
	if code := code(err); code != 0 {
		return code == lib.SQLITE_BUSY || code == lib.SQLITE_LOCKED
	}
	return strings.Contains(err.Error(), "database is locked")
}

func cause(err error) sqldb.Cause {
	switch code(err) {
	case lib.SQLITE_FULL, lib.SQLITE_IOERR, lib.SQLITE_NOMEM:
		return sqldb.Down
	case lib.SQLITE_TOOBIG, lib.SQLITE_CONSTRAINT, lib.SQLITE_MISMATCH:
		return sqldb.BadValue
	case lib.SQLITE_ERROR, lib.SQLITE_PERM, lib.SQLITE_READONLY, lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB:
		return sqldb.BadSetup
	}
	return sqldb.Unknown
}

// isCommitRefused reports whether a COMMIT has failed for a deferred foreign key, and so committed nothing.
func isCommitRefused(err error) bool { return code(err) == lib.SQLITE_CONSTRAINT }
