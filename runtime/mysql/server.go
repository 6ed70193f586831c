package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// newDialect returns the dialect for the server and the settings of pool, or an error if those
// cannot keep the promise.
func newDialect(ctx context.Context, pool *sql.DB) (*sqlstore.Dialect, error) {
	var database sql.NullString
	if err := pool.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&database); err != nil {
		return nil, err
	}
	settings, err := readSettings(ctx, pool)
	switch {
	case err != nil:
		return nil, err
	case !database.Valid:
		return nil, errors.New("the DSN names no database; end it in /name")
	case settings["autocommit"] != "ON":
		return nil, errors.New("autocommit is off, so a send would never be committed; add autocommit=1 to the DSN")
	case settings["binlog_format"] == "STATEMENT" && settings["log_bin"] == "ON" && settings["sql_log_bin"] != "OFF":
		return nil, errors.New("binlog_format is STATEMENT, under which the server refuses the statements of a " +
			"queue and a replica could differ from it; set binlog_format to ROW or MIXED")
	}

	d := *dialect
	d.Qualifier = "`" + strings.ReplaceAll(database.String, "`", "``") + "`."
	d.Syntax.Backslashes = !strings.Contains(settings["sql_mode"], "NO_BACKSLASH_ESCAPES")
	// MySQL and MariaDB each have their own name for it.
	isolation := settings["transaction_isolation"] + settings["tx_isolation"]
	d.SharesSnapshot = isolation == "" || strings.Contains(isolation, "REPEATABLE-READ")
	detaches := settings["xa_detach_on_prepare"] == "ON"
	d.HandlerSteps = func() sqlstore.Steps { return xaSteps(detaches) }
	return &d, checkXA(ctx, pool, d.HandlerSteps())
}

func readSettings(ctx context.Context, pool *sql.DB) (map[string]string, error) {
	rows, err := pool.QueryContext(ctx, `SHOW SESSION VARIABLES WHERE Variable_name IN ('autocommit', 'binlog_format',
		'log_bin', 'sql_log_bin', 'sql_mode', 'transaction_isolation', 'tx_isolation', 'xa_detach_on_prepare')`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err has the last word
	settings := map[string]string{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		settings[name] = value
	}
	return settings, rows.Err()
}

// xaSteps returns the statements around a handler's transaction. It is an XA transaction, since in
// one of those the server refuses every statement that would commit or roll back, also inside a
// procedure. It is never prepared, so it ends with its connection like any other.
func xaSteps(detaches bool) sqlstore.Steps {
	id := " 'qgen-" + rand.Text() + "'"
	steps := sqlstore.Steps{
		Begin:    []string{"XA START" + id},
		Commit:   []string{"XA END" + id, "XA COMMIT" + id + " ONE PHASE"},
		Rollback: []string{"XA END" + id, "XA ROLLBACK" + id},
	}
	if detaches { // With this setting MySQL allows no temporary table in an XA transaction.
		steps.Begin = append([]string{"SET SESSION xa_detach_on_prepare = OFF"}, steps.Begin...)
	}
	return steps
}

func checkXA(ctx context.Context, pool *sql.DB, steps sqlstore.Steps) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	for _, statement := range append(steps.Begin, steps.Rollback...) {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("the server must run XA transactions, which keep a handler's writes with its claim: %w", err)
		}
	}
	return nil
}
