package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file sends the messages that have a delay or a time.

// delayedHeader is the member of a message's header which says that the message was sent with a delay. A fetch
// overwrites due_at, and nothing else would tell. Its value is the message's [driver.Outgoing.CancelKey], or empty.
const delayedHeader = "qgen-delayed"

// WasDelayed reports whether a message that a subscription has delivered was sent with a delay or a time.
func WasDelayed(m *driver.Message) bool { return receiptOf(m).delayed }

func isDelayed(m driver.Outgoing) bool { return m.Delay > 0 || !m.At.IsZero() }

const (
	insertDelayed = "INSERT INTO {qualifier}qgen_messages " +
		"(id, lane, queue, retention_seconds, header, body, sent_at, due_at, receipt) VALUES "
	// A message whose time has passed is due from now on, so it does not go ahead of those that are waiting.
	delayedRow = "(?, ?, ?, ?, ?, ?, {now}, CASE WHEN ? > {now} THEN ? ELSE {now} + ? END, " +
		"CASE WHEN ? > {now} THEN ? END)"
	argsPerDelayedRow = 11
)

// A delayedInsert is a statement that inserts messages, some of which are delayed.
type delayedInsert struct {
	query string // still has {qualifier}
	args  []any
	lane  string
	rows  []delayedMessage
}

type delayedMessage struct {
	id        string
	cancelID  string // empty unless the message can be cancelled
	at, delay int64  // in milliseconds; at least one of them is 0
}

// insertWithDelays is [Table.InsertIn] for a batch that has a delayed message.
func (t *Table) insertWithDelays(
	ctx context.Context, tx Tx, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	lane := t.Lane(route, q.Name)
	if err := t.checkTimes(ctx, tx, lane, batch); err != nil {
		return err
	}
	cancellable := slices.ContainsFunc(batch, hasCancelKey)
	if cancellable && t.config.Outdated != nil {
		return t.errCancelNeedsTables()
	}

	maxRows := t.maxRows(argsPerDelayedRow)
	if cancellable && t.config.Dialect.Indexer.insertsSingly() {
		maxRows = 1
	}
	sizeOf := func(m driver.Outgoing) int { return len(m.Body) }
	var inserts []delayedInsert
	for chunk := range split.Within(batch, maxRows, driver.MaxBatchBytes, sizeOf) {
		inserts = append(inserts, t.newDelayedInsert(lane, route, q, chunk))
	}
	if cancellable {
		return t.config.Dialect.Indexer.insert(ctx, t, tx, inserts)
	}
	var wrapper string
	if t.mustAnnounce(tx, lane) {
		wrapper = t.config.Dialect.Notify
	}
	for _, insert := range inserts {
		if err := t.execAnnounced(ctx, tx, insert, wrapper); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) newDelayedInsert(
	lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) delayedInsert {
	insert := delayedInsert{query: t.onClock(lane, insertDelayed+sqldb.Rows(delayedRow, len(batch))), lane: lane}
	for _, m := range batch {
		row := delayedMessage{id: idOf(m), at: millisOf(m.At), delay: sqldb.Millis(m.Delay)}
		var receipt any
		if hasCancelKey(m) {
			row.cancelID = cancelID(lane, q.Name, m.CancelKey)
			receipt = row.cancelID
		}
		cancellableUntil := row.at
		if m.Delay > 0 {
			cancellableUntil = Never
		}

		header := EncodeHeader(route, withDelayedHeader(m))
		insert.args = append(insert.args, row.id, lane, q.Name, int64(q.Retention/time.Second), header,
			sqldb.Blob(m.Body), row.at, row.at, row.delay, cancellableUntil, receipt)
		insert.rows = append(insert.rows, row)
	}
	return insert
}

// execAnnounced runs an insert inside wrapper, which is like [Dialect.Notify], or by itself if that is empty.
func (t *Table) execAnnounced(ctx context.Context, tx Tx, insert delayedInsert, wrapper string) error {
	query, args := insert.query, insert.args
	if wrapper != "" {
		query, args = fmt.Sprintf(wrapper, query), append(args, insert.lane)
	}
	_, err := tx.Exec(ctx, t.Qualify(query), args...)
	return err
}

func withDelayedHeader(m driver.Outgoing) map[string]string {
	if !isDelayed(m) {
		return m.Header
	}
	header := map[string]string{}
	maps.Copy(header, m.Header)
	header[delayedHeader] = m.CancelKey
	return header
}

// millisOf returns a time as the table stores it. It rounds up, so that nothing happens early.
func millisOf(t time.Time) int64 {
	if t.Before(time.UnixMilli(0)) {
		return 0
	}
	return t.Add(time.Millisecond - 1).UnixMilli()
}

// checkTimes returns an error if a message's time is too far ahead. It asks the database for the time only if the
// clock of this process says so, which spares nearly every send a statement.
func (t *Table) checkTimes(ctx context.Context, tx Tx, lane string, batch []driver.Outgoing) error {
	latest := slices.MaxFunc(batch, func(a, b driver.Outgoing) int { return a.At.Compare(b.At) }).At
	now, isGiven := t.givenTime(lane)
	if !isGiven {
		now = time.Now()
	}
	if latest.Sub(now) > driver.MaxLongDelay && !isGiven && tx.Each != nil && t.db.CanReadAfterWrite() {
		if err := tx.Each(ctx, t.Qualify("SELECT {now}"), nil, []any{sqldb.ScanTime(&now)}, func() {}); err != nil {
			return err
		}
		now = now.Add(time.Millisecond) // The database's time may be rounded down.
	}
	if latest.Sub(now) > driver.MaxLongDelay {
		err := fmt.Errorf("the time %s is more than 366 days ahead, which is the limit", latest.Format(time.RFC3339))
		return driver.Mark(err, driver.ErrRejected)
	}
	return nil
}

// SetOutboxClock makes the delayed sends to the outbox of a scope read the time from now, in place of the database's
// clock. That decides when a message is due, and whether its time has passed or is too far ahead. It is for
// queuetest, which reads such an outbox with [Table.ListOutbox]. It returns a function that undoes it.
func (t *Table) SetOutboxClock(scope string, now func() time.Time) (unset func()) {
	t.clocks.Store(OutboxPrefix+scope, now)
	return func() { t.clocks.Delete(OutboxPrefix + scope) }
}

// givenTime returns the time on the clock that [Table.SetOutboxClock] has given to a lane, if it has one.
func (t *Table) givenTime(lane string) (now time.Time, isGiven bool) {
	clock, isGiven := t.clocks.Load(lane)
	if !isGiven {
		return time.Time{}, false
	}
	return clock.(func() time.Time)(), true
}

// onClock returns a statement that reads the lane's own clock, if the lane has one.
func (t *Table) onClock(lane, query string) string {
	if now, isGiven := t.givenTime(lane); isGiven {
		return strings.ReplaceAll(query, "{now}", strconv.FormatInt(now.UnixMilli(), 10))
	}
	return query
}
