package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// describe reads the settings of the server and of pool, and returns what the store needs to know of
// them. It returns an error if qgen could not keep its guarantees with them. The spare pool may be nil.
func describe(ctx context.Context, pool, spare *sql.DB) (sqlstore.Database, error) {
	var name sql.NullString
	if err := pool.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&name); err != nil {
		return sqlstore.Database{}, err
	}
	s, err := readSettings(ctx, pool)
	if err != nil {
		return sqlstore.Database{}, err
	}
	if !name.Valid {
		return sqlstore.Database{}, errors.New("the DSN names no database; end it in /name")
	}
	if err := s.check(); err != nil {
		return sqlstore.Database{}, err
	}
	xa := xaTransactions{detaches: s["xa_detach_on_prepare"] == "ON"}
	hasXA, err := xa.supportedBy(ctx, pool)
	if err != nil {
		return sqlstore.Database{}, err
	}

	d := dialect()
	d.Schema.Qualifier = "`" + strings.ReplaceAll(name.String, "`", "``") + "`."
	engine := sqldb.Server{
		// At the default isolation, a fetch would lock the gap at the end of the queue, and hold up sends.
		BeginOwn:     []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"},
		BeginHandler: "START TRANSACTION",
		CleanUp:      sqldb.DiscardIfChanged,
		PoolSize:     pool.Stats().MaxOpenConnections,
		Spare:        spare,
	}
	strategy := completer.Interactive{
		Handler:       s.handlerDialect(),
		CommitRefused: isCommitRefused,
		WrapGroupConn: completer.CacheStatements,
	}
	switch {
	case !hasXA: // Without a protector, qgen itself refuses each statement that may commit.
	case s.recoversXA():
		strategy.Protector = alwaysXA{xa}
	default:
		strategy.Protector = &xaOnDemand{xa: xa}
		engine.Check = checkPreparedXA
	}
	return sqlstore.Database{Dialect: d, Engine: engine, Completer: strategy, Pool: pool}, nil
}

// settings are the variables of a session, by name.
type settings map[string]string

func readSettings(ctx context.Context, pool *sql.DB) (settings, error) {
	rows, err := pool.QueryContext(ctx, `SHOW SESSION VARIABLES WHERE Variable_name IN ('autocommit', 'binlog_format',
		'log_bin', 'sql_log_bin', 'sql_mode', 'transaction_isolation', 'tx_isolation', 'version',
		'xa_detach_on_prepare')`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // rows.Err reports any failure.

	s := settings{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		s[name] = value
	}
	return s, rows.Err()
}

// check returns an error for a setting under which a queue cannot work.
func (s settings) check() error {
	if s["autocommit"] != "ON" {
		return errors.New("autocommit is off, so a send would never be committed; add autocommit=1 to the DSN")
	}
	writesBinlog := s["log_bin"] == "ON" && s["sql_log_bin"] != "OFF"
	if writesBinlog && s["binlog_format"] == "STATEMENT" {
		return errors.New("binlog_format is STATEMENT, under which the server refuses the statements of a " +
			"queue and a replica could differ from it; set binlog_format to ROW or MIXED")
	}
	return nil
}

func (s settings) handlerDialect() handlertx.Dialect {
	d := handlertx.Dialect{Syntax: sqltext.MySQL, HasEnded: hasEnded}
	d.Syntax.Backslashes = !strings.Contains(s["sql_mode"], "NO_BACKSLASH_ESCAPES")

	// At repeatable read, a plain SELECT in a group would see rows as they were before the handler took
	// its locks, and no error would say so. MySQL and MariaDB each have their own name for the setting.
	isolation := s["transaction_isolation"] + s["tx_isolation"]
	if isolation == "" || strings.Contains(isolation, "REPEATABLE-READ") {
		d.NeedsOwnTx = func(summary sqltext.Summary) bool { return summary.SnapshotRead }
	}
	return d
}

// recoversXA reports whether the server itself ends an XA transaction that it was committing when it
// crashed. With a binary log, MariaDB and MySQL before 8.0.30 leave it prepared, with all its locks.
func (s settings) recoversXA() bool {
	if s["log_bin"] != "ON" {
		return true
	}
	if strings.Contains(s["version"], "MariaDB") {
		return false
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(s["version"], "%d.%d.%d", &major, &minor, &patch) // An unreadable version counts as old.
	return slices.Compare([]int{major, minor, patch}, []int{8, 0, 30}) >= 0
}
