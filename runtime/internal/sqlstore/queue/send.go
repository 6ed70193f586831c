package queue

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Send implements [driver.Sender].
func (t *Table) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	defer t.Notify(t.Lane(driver.Route{}, q.Name))
	announcements := t.NewAnnouncements()
	defer announcements.Schedule()

	// A message without its entry could not be cancelled.
	needsTx := slices.ContainsFunc(batch, hasCancelKey)
	insert := func(r sqldb.Runner) error {
		tx := TxOf(r.Conn)
		tx.Announcements = announcements
		if !needsTx {
			tx.Exec = t.execAlone(r)
		}
		return t.InsertIn(r.Context, tx, driver.Route{}, q, batch)
	}
	if needsTx {
		return t.db.WriteAtomically(ctx, insert)
	}
	return t.db.Write(ctx, sqldb.Normal, insert)
}

// execAlone returns the cheapest way to run a statement for r, which must be outside any transaction.
func (t *Table) execAlone(r sqldb.Runner) ExecFunc {
	if t.config.ExecSend != nil {
		return t.config.ExecSend
	}
	return r.Conn.ExecContext
}

// InsertIn writes a batch of any size in tx, and returns the errors of tx unchanged. It wakes no consumer.
func (t *Table) InsertIn(
	ctx context.Context, tx Tx, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	if err := cmp.Or(route.Check(q), route.CheckHeaders(batch)); err != nil {
		return err
	}
	if slices.ContainsFunc(batch, isDelayed) {
		return t.insertWithDelays(ctx, tx, route, q, batch)
	}
	return t.insert(ctx, tx, t.Lane(route, q.Name), route, q, batch)
}

// Insert is like [Table.InsertIn], for a caller that can run no query.
func (t *Table) Insert(
	ctx context.Context, exec ExecFunc, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	return t.InsertIn(ctx, Tx{Exec: exec}, route, q, batch)
}

// InsertInLane is like [Table.Insert], for a lane that no route leads to.
func (t *Table) InsertInLane(
	ctx context.Context, exec ExecFunc, lane string, q driver.Queue, batch []driver.Outgoing,
) error {
	return t.insert(ctx, Tx{Exec: exec}, lane, driver.Route{}, q, batch)
}

func (t *Table) insert(
	ctx context.Context, tx Tx, lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	announces := t.mustAnnounce(tx, lane)
	sizeOf := func(m driver.Outgoing) int { return len(m.Body) }
	for chunk := range split.Within(batch, t.maxRows(argsPerRow), driver.MaxBatchBytes, sizeOf) {
		query, args := t.newInsert(lane, route, q, chunk, announces)
		if _, err := tx.Exec(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// mustAnnounce reports whether an insert in tx has to announce its lane to other processes.
func (t *Table) mustAnnounce(tx Tx, lane string) bool {
	return t.config.Dialect.Notify != "" && !tx.Announcements.Postpone(lane)
}

// maxRows returns how many messages one statement may insert.
func (t *Table) maxRows(argsPerRow int) int {
	if maxArgs := t.db.Dialect().MaxArgs; maxArgs > 0 {
		return maxArgs / argsPerRow
	}
	return driver.MaxBatchCount
}

// Qualify returns the finished SQL for a statement of a send, which has {qualifier} before the name of its table.
// The owner of the send's transaction may have changed its search path.
func (t *Table) Qualify(query string) string {
	// The qualifier goes in last, as the name of a schema can hold a ? or a brace.
	return strings.ReplaceAll(t.db.Dialect().Expand(query), "{qualifier}", t.config.Qualifier)
}
