// Package services records which services consume each queue. It owns the table qgen_services, and its SQL is the
// same on every database.
package services

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// expiry is how long a record counts. It allows for two announcements that fail.
const expiry = 3 * driver.AnnounceEvery

// A Table implements [driver.ServiceLog].
type Table struct {
	db       *sqldb.DB
	messages *queue.Table
	exists   bool
}

// New returns the table in db. Version 1 does not have it, and the methods then do nothing.
func New(db *sqldb.DB, messages *queue.Table, exists bool) *Table {
	return &Table{db: db, messages: messages, exists: exists}
}

// source returns the lane and the broker's id that together say where a queue is read from. Services that read
// from one broker have the same source in any scope. If the broker has no id, only a shared outbox shows that.
func (t *Table) source(r driver.Route, q driver.Queue) (lane, broker string) {
	if r.Broker != "" {
		r.Scope = ""
	}
	return t.messages.Lane(r, q.Name), r.Broker
}

// RecordServices implements [driver.ServiceLog].
func (t *Table) RecordServices(ctx context.Context, r driver.Route, q driver.Queue, names []string) ([]string, error) {
	if !t.exists {
		return nil, nil
	}
	lane, broker := t.source(r, q)
	upsert := `INSERT INTO qgen_services (queue, lane, broker, service, seen_at) VALUES (?, ?, ?, ?, {now}) ` +
		t.db.Dialect().OrUpdate("queue, lane, broker, service") + ` seen_at = {now}`
	for _, name := range names {
		if _, err := t.db.Change(ctx, sqldb.Normal, upsert, q.Name, lane, broker, name); err != nil {
			return nil, err
		}
	}

	const query = `SELECT service FROM qgen_services
		WHERE queue = ? AND lane = ? AND broker = ? AND seen_at > {now} - ?`
	return sqldb.SelectStrings(ctx, t.db, query, q.Name, lane, broker, sqldb.Millis(expiry))
}

// ForgetService implements [driver.ServiceLog].
func (t *Table) ForgetService(ctx context.Context, r driver.Route, q driver.Queue, name string) error {
	if !t.exists {
		return nil
	}
	lane, broker := t.source(r, q)
	const query = `DELETE FROM qgen_services WHERE queue = ? AND lane = ? AND broker = ? AND service = ?`
	_, err := t.db.Change(ctx, sqldb.Normal, query, q.Name, lane, broker, name)
	return err
}

// A Record says that a service consumes a queue. The lane is an outbox if another broker carries the queue.
type Record struct{ Queue, Lane, Service string }

// Sharing returns the records of the services that share a queue with another service, sorted by service.
func (t *Table) Sharing(ctx context.Context) ([]Record, error) {
	if !t.exists {
		return nil, nil
	}
	const query = `SELECT DISTINCT a.queue, a.lane, a.service FROM qgen_services a JOIN qgen_services b
		ON b.queue = a.queue AND b.lane = a.lane AND b.broker = a.broker AND b.service <> a.service
		WHERE a.seen_at > {now} - ? AND b.seen_at > {now} - ? ORDER BY a.service`
	columns := func(r *Record) []any { return []any{&r.Queue, &r.Lane, &r.Service} }
	return sqldb.Select(ctx, t.db, columns, query, sqldb.Millis(expiry), sqldb.Millis(expiry))
}
