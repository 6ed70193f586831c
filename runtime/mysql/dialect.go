package mysql

import (
	"context"
	"database/sql"
	_ "embed"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

//go:embed 001.sql
var version1 string

//go:embed 002.sql
var version2 string

// lockName is that of the migration lock. Such names are the whole server's, and 64 characters at most.
const lockName = "LEFT(CONCAT('qgen.', DATABASE()), 64)"

var dialect = &sqlstore.Dialect{
	Driver: "mysql",
	// UNIX_TIMESTAMP(NOW()) goes through the session's zone, and is wrong for an hour each autumn.
	Now:  "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
	Poll: 100 * time.Millisecond,

	Migrations: []sqlstore.Migration{{SQL: version1, Oldest: 1}, {SQL: version2, Oldest: 1}},
	Migrated:   "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'qgen_migrations'",
	Lock:       "SELECT GET_LOCK(" + lockName + ", 600)",
	Unlock:     "DO RELEASE_LOCK(" + lockName + ")",

	Begin: "START TRANSACTION",
	// At the default level a fetch would lock the gap at the end of the queue, and hold up sends.
	BeginOwn: []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"},
	Commit:   "COMMIT",
	Syntax:   sqltext.Syntax{HashComments: true},
	// The driver cannot reset a session.
	CleanUp: func(changedSession bool) sqlstore.Cleanup { return sqlstore.Cleanup{Discard: changedSession} },

	TryLockKey: "FROM DUAL WHERE GET_LOCK(?, 0)",
	UnlockKey:  "DO RELEASE_ALL_LOCKS()",
	OrUpdate:   "ON DUPLICATE KEY UPDATE",

	// A small table invites a scan, which would wait for each row of another's open transaction.
	LockDue: "SELECT " + sqlstore.LeaseColumns + " FROM qgen_messages FORCE INDEX (qgen_messages_due)" + sqlstore.LeaseDue + " FOR UPDATE SKIP LOCKED",
	Update:  "UPDATE qgen_messages FORCE INDEX (PRIMARY)",
	Delete:  "DELETE qgen_messages FROM qgen_messages FORCE INDEX (PRIMARY)",

	ClaimsByKey:  "qgen_processed_messages FORCE INDEX (PRIMARY)",
	DeleteClaims: "DELETE qgen_processed_messages FROM qgen_processed_messages FORCE INDEX (PRIMARY)",

	Transient: transient,
	// INSERT IGNORE would hide other errors, and ON DUPLICATE KEY counts rows as the DSN says.
	Duplicate: func(err error) bool { return number(err) == errDuplicateEntry },
	Ended:     ended,
	Refused:   refused,
	Cause:     cause,
	Advice:    advice,
}

// ended uses that a savepoint does not outlast its statement outside a transaction. The error's
// number would not do: whether a lock timeout ends the transaction is a setting of the server.
func ended(ctx context.Context, conn *sql.Conn) bool {
	_, err := conn.ExecContext(ctx, "SAVEPOINT qgen_probe")
	if err == nil {
		_, err = conn.ExecContext(ctx, "RELEASE SAVEPOINT qgen_probe")
	}
	return err != nil
}
