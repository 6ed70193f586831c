// Package services records which services consume each queue. It owns the table qgen_services, and its SQL is the
// same on every database.
package services

import (
	"context"
	"maps"
	"slices"
	"strings"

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

// lane returns the lane that, with the id of the route's broker, says where a queue is read from. Services that read
// from one broker have the same lane in any scope. If the broker has no id, only a shared outbox shows that.
func (t *Table) lane(r driver.Route, queue string) string {
	if r.Broker != "" {
		r.Scope = ""
	}
	return t.messages.Lane(r, queue)
}

// RecordServices implements [driver.ServiceLog].
func (t *Table) RecordServices(
	ctx context.Context, r driver.Route, services map[string][]string,
) (map[string][]string, error) {
	if !t.exists {
		return nil, nil
	}
	// All processes write the rows in the same order, so that they do not deadlock.
	queues := slices.Sorted(maps.Keys(services))
	const argsPerRow = 4
	var all []any
	for _, name := range queues {
		for _, service := range slices.Compact(slices.Sorted(slices.Values(services[name]))) {
			all = append(all, name, t.lane(r, name), r.Broker, service)
		}
	}
	for args := range slices.Chunk(all, t.db.Dialect().MaxList()/argsPerRow*argsPerRow) {
		upsert := `INSERT INTO qgen_services (queue, lane, broker, service, seen_at)
			VALUES ` + sqldb.Rows(`(?, ?, ?, ?, {now})`, len(args)/argsPerRow) + ` ` +
			t.db.Dialect().OrUpdate("queue, lane, broker, service") + ` seen_at = {now}`
		if _, err := t.db.Change(ctx, sqldb.Normal, upsert, args...); err != nil {
			return nil, err
		}
	}
	return t.recorded(ctx, r, queues)
}

// recorded returns the services of each queue whose records have not expired.
func (t *Table) recorded(ctx context.Context, r driver.Route, queues []string) (map[string][]string, error) {
	services := map[string][]string{}
	for part := range slices.Chunk(queues, t.db.Dialect().MaxList()) {
		query := `SELECT queue, lane, service FROM qgen_services
			WHERE queue IN ` + sqldb.Placeholders(len(part)) + ` AND broker = ? AND seen_at > {now} - ?`
		args := append(sqldb.Args(part), r.Broker, sqldb.Millis(expiry))
		records, err := sqldb.Select(ctx, t.db, recordColumns, query, args...)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			if record.Lane == t.lane(r, record.Queue) {
				services[record.Queue] = append(services[record.Queue], record.Service)
			}
		}
	}
	return services, nil
}

// ForgetService implements [driver.ServiceLog].
func (t *Table) ForgetService(ctx context.Context, r driver.Route, queues []string, service string) error {
	if !t.exists {
		return nil
	}
	for part := range slices.Chunk(queues, t.db.Dialect().MaxList()/2) {
		args := []any{r.Broker, service}
		for _, name := range part {
			args = append(args, name, t.lane(r, name))
		}
		const ofQueue = `queue = ? AND lane = ?`
		query := `DELETE FROM qgen_services WHERE broker = ? AND service = ? AND (` + ofQueue +
			strings.Repeat(" OR "+ofQueue, len(part)-1) + `)`
		if _, err := t.db.Change(ctx, sqldb.Normal, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// A Record says that a service consumes a queue. The lane is an outbox if another broker carries the queue.
type Record struct{ Queue, Lane, Service string }

func recordColumns(r *Record) []any { return []any{&r.Queue, &r.Lane, &r.Service} }

// Sharing returns the records of the services that share a queue with another service, sorted by service.
func (t *Table) Sharing(ctx context.Context) ([]Record, error) {
	if !t.exists {
		return nil, nil
	}
	const query = `SELECT DISTINCT a.queue, a.lane, a.service FROM qgen_services a JOIN qgen_services b
		ON b.queue = a.queue AND b.lane = a.lane AND b.broker = a.broker AND b.service <> a.service
		WHERE a.seen_at > {now} - ? AND b.seen_at > {now} - ? ORDER BY a.service`
	return sqldb.Select(ctx, t.db, recordColumns, query, sqldb.Millis(expiry), sqldb.Millis(expiry))
}
