package queue

import (
	"context"
	"encoding/json"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Route says how a message reaches the consumer of a queue in one scope.
type Route struct {
	Scope, Queue string
	Lane         string            // the lane that the message must be put in
	Header       map[string]string // the header that it needs there, or nil
}

// RecordRoutes stores that the queues exist, and that their consumer is reached by the given route.
// This is for qgenctl. With the tables of version 1 it does nothing.
func (t *Table) RecordRoutes(ctx context.Context, route driver.Route, queues []driver.Queue) error {
	if !t.config.RecordsRoutes {
		return nil
	}
	query := `INSERT INTO qgen_queues (scope, queue, lane, header, updated_at) VALUES (?, ?, ?, ?, {now}) ` +
		t.db.Dialect().OrUpdate("scope, queue") + ` lane = ?, header = ?, updated_at = {now}`
	header := EncodeHeader(route, nil)

	return t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		for _, q := range queues {
			lane := t.Lane(route, q.Name)
			if err := r.Exec(query, route.Scope, q.Name, lane, header, lane, header); err != nil {
				return err
			}
		}
		return nil
	})
}

// Routes returns the recorded routes, sorted by queue and scope. The tables of version 1 have none.
func (t *Table) Routes(ctx context.Context) ([]Route, error) {
	if !t.config.RecordsRoutes {
		return nil, nil
	}
	type row struct{ scope, queue, lane, header string }
	const query = `SELECT scope, queue, lane, COALESCE(header, '') FROM qgen_queues ORDER BY queue, scope`
	columns := func(r *row) []any { return []any{&r.scope, &r.queue, &r.lane, &r.header} }
	rows, err := sqldb.Select(ctx, t.db, columns, query)
	if err != nil {
		return nil, err
	}

	var routes []Route
	for _, r := range rows {
		route := Route{Scope: r.scope, Queue: r.queue, Lane: r.lane}
		// An unreadable header does no harm: any relay of the scope takes a message that has none.
		_ = json.Unmarshal([]byte(r.header), &route.Header)
		routes = append(routes, route)
	}
	return routes, nil
}
