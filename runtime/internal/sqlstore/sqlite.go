package sqlstore

import (
	_ "embed"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

//go:embed sqlite001.sql
var sqliteVersion1 string

//go:embed sqlite002.sql
var sqliteVersion2 string

// SQLite returns the SQL that a file, Cloudflare D1 and a Durable Object share. It leaves
// transactions and errors to the caller.
func SQLite() *Dialect {
	return &Dialect{
		Driver:     "sqlite3",
		Now:        "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
		Poll:       50 * time.Millisecond,
		Migrations: []Migration{{SQL: sqliteVersion1, Oldest: 1}, {SQL: sqliteVersion2, Oldest: 1}},
		Migrated:   "SELECT COUNT(*) FROM sqlite_master WHERE name = 'qgen_migrations'",
		Commit:     "COMMIT",
		Syntax:     sqltext.Syntax{Brackets: true},

		IfNew:    "ON CONFLICT DO NOTHING",
		OrUpdate: "ON CONFLICT ({key}) DO UPDATE SET",
		Lease:    "UPDATE qgen_messages" + LeaseSet + " WHERE seq IN (SELECT seq FROM qgen_messages" + LeaseDue + ") RETURNING " + LeaseColumns,
		Update:   "UPDATE qgen_messages",
		Delete:   "DELETE FROM qgen_messages",

		ClaimsByKey:  "qgen_processed_messages",
		DeleteClaims: "DELETE FROM qgen_processed_messages",
	}
}
