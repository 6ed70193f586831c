package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// xidPrefix starts the id of each of qgen's XA transactions.
const xidPrefix = "qgen-"

// xaSteps returns the statements around a handler's XA transaction. In one of those the server refuses
// every statement that would commit or roll back, also inside a procedure. It commits in one phase,
// so it ends with its connection like any other.
func xaSteps(detaches bool) sqlstore.Steps {
	id := " '" + xidPrefix + rand.Text() + "'"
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

// runsXA reports whether the server has XA transactions, which some clusters and proxies do not.
func runsXA(ctx context.Context, pool *sql.DB, steps sqlstore.Steps) (bool, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()
	for _, statement := range slices.Concat(steps.Begin, steps.Rollback) {
		if _, err := conn.ExecContext(ctx, statement); number(err) != 0 {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// recoversXA reports whether the server ends by itself an XA transaction that it was committing at a
// crash. With a binary log, MariaDB and MySQL before 8.0.30 leave it prepared, with all its locks.
func recoversXA(settings map[string]string) bool {
	if settings["log_bin"] != "ON" {
		return true
	}
	version := make([]int, 3)
	_, _ = fmt.Sscanf(settings["version"], "%d.%d.%d", &version[0], &version[1], &version[2]) // 0 counts as old
	return !strings.Contains(settings["version"], "MariaDB") && slices.Compare(version, []int{8, 0, 30}) >= 0
}

// checkPreparedXA returns an error if a crash has left one of qgen's XA transactions prepared. It does
// not end it: whether the replicas have it is something that only the binary log can tell.
func checkPreparedXA(ctx context.Context, conn *sql.Conn) error {
	rows, err := conn.QueryContext(ctx, "XA RECOVER")
	if number(err) != 0 { // The server answers, and the user may not ask.
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err has the last word
	var statements []string
	for rows.Next() {
		var id string
		if err := rows.Scan(new(int), new(int), new(int), &id); err != nil {
			return err
		}
		if strings.HasPrefix(id, xidPrefix) {
			statements = append(statements, "XA COMMIT '"+id+"';")
		}
	}
	if len(statements) == 0 {
		return rows.Err()
	}
	return driver.Mark(fmt.Errorf("a crash of the server has left handlers' transactions prepared, and they hold "+
		"their locks; commit them, and then compare the replicas with this server: SET sql_log_bin = 0; %s",
		strings.Join(statements, " ")), driver.ErrMisconfigured)
}
