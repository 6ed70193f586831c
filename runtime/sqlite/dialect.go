package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/schema"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// A poolOwner says who has opened a pool.
type poolOwner int

const (
	ownedByQgen        poolOwner = iota // in [Open]
	ownedByApplication                  // and passed to [New]
)

func dialect() sqlstore.Dialect {
	d := sqlstore.SQLite()
	d.SQL.Errors = sqldb.Errors{Cause: cause, Transient: isBusy}
	d.Queue.Lease = queue.SelectThenUpdate{From: "FROM qgen_messages" + queue.WhereDue}
	d.Schema.CheckAccess = schema.ReadLatestTables
	return d
}

// describe reads the settings of pool, and returns what the store needs to know of it.
func describe(ctx context.Context, pool *sql.DB, owner poolOwner) (sqlstore.Database, error) {
	var file string
	if err := pool.QueryRowContext(ctx, "PRAGMA database_list").Scan(new(int), new(string), &file); err != nil {
		return sqlstore.Database{}, err
	}
	var busyTimeout int
	if err := pool.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&busyTimeout); err != nil {
		return sqlstore.Database{}, err
	}

	// The store waits for the write lock itself. SQLite's own wait sleeps for up to 100 ms at a time, so
	// it would miss the short pauses in which a busy process lets others write.
	engine := sqldb.SingleWriter{
		Begin: "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE",
		Reset: fmt.Sprintf("PRAGMA busy_timeout = %d", busyTimeout),
	}
	// Some connections of the application must never be closed. One may be all that is left of a database
	// in memory, and the only connection of a pool may hold settings that the application has made once.
	canReplaceConns := owner == ownedByQgen || file != "" && pool.Stats().MaxOpenConnections != 1
	if canReplaceConns {
		engine.CleanUp = sqldb.DiscardIfChanged
	}

	strategy := completer.Interactive{
		Handler:       handlertx.Dialect{Syntax: sqltext.SQLite, HasEnded: hasEnded},
		CommitRefused: isCommitRefused,
	}
	if owner == ownedByApplication { // The connections of Open cache statements already.
		strategy.WrapGroupConn = completer.CacheStatements
	}
	database := sqlstore.Database{Dialect: dialect(), Engine: engine, Completer: strategy, Pool: pool}
	if file != "" {
		database.IsQuiet = (&fileWatch{path: file}).isQuiet
	}
	return database, nil
}

// hasEnded reports whether the transaction on conn is gone. It tries a BEGIN, which fails inside a
// transaction. If the BEGIN works, the store rolls the new transaction back.
func hasEnded(ctx context.Context, conn *sql.Conn) bool {
	_, err := conn.ExecContext(ctx, "BEGIN")
	return err == nil || !strings.Contains(err.Error(), "within a transaction")
}
