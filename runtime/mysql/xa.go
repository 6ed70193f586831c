package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// xidPrefix starts the id of each of qgen's XA transactions.
const xidPrefix = "qgen-"

// xaTransactions makes the XA transactions that handlers run in. In an XA transaction, the server refuses
// every statement that would commit or roll back, even inside a procedure. These commit in one phase, so
// they end with their connection like any other transaction.
type xaTransactions struct {
	detaches bool // whether the server has xa_detach_on_prepare switched on
}

// newSteps returns the statements around one transaction, with a new id.
func (x xaTransactions) newSteps() sqldb.Steps {
	id := " '" + xidPrefix + rand.Text() + "'"
	steps := sqldb.Steps{
		Begin:    []string{"XA START" + id},
		Commit:   []string{"XA END" + id, "XA COMMIT" + id + " ONE PHASE"},
		Rollback: []string{"XA END" + id, "XA ROLLBACK" + id},
	}
	if x.detaches { // With this setting, MySQL allows no temporary table in an XA transaction.
		steps.Begin = append([]string{"SET SESSION xa_detach_on_prepare = OFF"}, steps.Begin...)
	}
	return steps
}

// supportedBy reports whether the server has XA transactions. Some clusters and proxies do not.
func (x xaTransactions) supportedBy(ctx context.Context, pool *sql.DB) (bool, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()

	steps := x.newSteps()
	for _, statement := range slices.Concat(steps.Begin, steps.Rollback) {
		_, err := conn.ExecContext(ctx, statement)
		if number(err) != 0 {
			return false, nil // The server has refused the statement.
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// alwaysXA is the completer.Protector for a server that recovers XA transactions after a crash. Every
// handler outside a group runs in one.
type alwaysXA struct{ xa xaTransactions }

func (p alwaysXA) Steps(string) (sqldb.Steps, bool) { return p.xa.newSteps(), true }
func (p alwaysXA) Require(string)                   {}

// xaOnDemand is the completer.Protector for a server on which a crash can leave an XA transaction
// prepared. A queue gets XA transactions only once its handler has tried a statement that may commit.
type xaOnDemand struct {
	xa     xaTransactions
	queues sync.Map // its keys are the names of the queues that need XA
}

func (p *xaOnDemand) Steps(queue string) (sqldb.Steps, bool) {
	if _, needed := p.queues.Load(queue); !needed {
		return sqldb.Steps{}, false
	}
	return p.xa.newSteps(), true
}

func (p *xaOnDemand) Require(queue string) { p.queues.Store(queue, true) }

// checkPreparedXA returns an error if a crash has left one of qgen's XA transactions prepared. It does
// not end the transaction, because only the binary log can tell whether the replicas have it.
func checkPreparedXA(ctx context.Context, conn *sql.Conn) error {
	rows, err := conn.QueryContext(ctx, "XA RECOVER")
	if number(err) != 0 {
		return nil // The server is up, but this user is not allowed to ask.
	}
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // rows.Err reports any failure.

	var commits []string
	for rows.Next() {
		var id string
		if err := rows.Scan(new(int), new(int), new(int), &id); err != nil {
			return err
		}
		if strings.HasPrefix(id, xidPrefix) {
			commits = append(commits, "XA COMMIT '"+id+"';")
		}
	}
	if len(commits) == 0 {
		return rows.Err()
	}

	err = fmt.Errorf("a crash of the server has left handlers' transactions prepared, and they hold "+
		"their locks; commit them, and then compare the replicas with this server: SET sql_log_bin = 0; %s",
		strings.Join(commits, " "))
	return driver.Mark(err, driver.ErrMisconfigured)
}
