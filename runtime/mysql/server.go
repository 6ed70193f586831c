package mysql

import (
	"context"
	"database/sql"
	"errors"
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
	if hasXA, err := runsXA(ctx, pool, xaSteps(detaches)); !hasXA {
		return &d, err // The store then refuses each statement that may commit.
	}
	d.ProtectedSteps = func() sqlstore.Steps { return xaSteps(detaches) }
	d.ProtectAll = recoversXA(settings)
	if !recoversXA(settings) {
		d.CheckServer = checkPreparedXA
	}
	return &d, nil
}

func readSettings(ctx context.Context, pool *sql.DB) (map[string]string, error) {
	rows, err := pool.QueryContext(ctx, `SHOW SESSION VARIABLES WHERE Variable_name IN ('autocommit', 'binlog_format',
		'log_bin', 'sql_log_bin', 'sql_mode', 'transaction_isolation', 'tx_isolation', 'version',
		'xa_detach_on_prepare')`)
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
