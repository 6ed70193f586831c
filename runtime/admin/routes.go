package admin

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A Route says where the consumer of a queue last read from, as runtime.Run has recorded it.
type Route struct {
	Scope, Queue string
	// Relayed says that another broker carries the queue. A message reaches it through the outbox
	// of the scope, and needs the Header there.
	Relayed bool
	Header  map[string]string
	// Name is the queue's name in the database, unless it is relayed. WithQueueNames can change it.
	Name string
}

// Routes returns the recorded route of each queue in each scope. Tables of version 1 have none.
func (c *Client) Routes(ctx context.Context) ([]Route, error) {
	if c.console.Version() < 2 {
		return nil, nil
	}
	type row struct{ scope, queue, lane, header string }
	rows, err := sqlstore.Select(ctx, c.console,
		func(r *row) []any { return []any{&r.scope, &r.queue, &r.lane, &r.header} },
		`SELECT scope, queue, lane, COALESCE(header, '') FROM qgen_queues ORDER BY queue, scope`)
	if err != nil {
		return nil, err
	}
	var routes []Route
	for _, r := range rows {
		route := Route{Scope: r.scope, Queue: r.queue, Relayed: strings.HasPrefix(r.lane, sqlstore.Outbox)}
		if !route.Relayed {
			route.Name = r.lane
		}
		_ = json.Unmarshal([]byte(r.header), &route.Header) // without one, any relay of the scope takes a message
		routes = append(routes, route)
	}
	return routes, nil
}
