package admin

import (
	"context"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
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
	recorded, err := c.tables.Messages.Routes(ctx)
	if err != nil {
		return nil, err
	}
	var routes []Route
	for _, r := range recorded {
		route := Route{Scope: r.Scope, Queue: r.Queue, Relayed: queue.IsOutbox(r.Lane), Header: r.Header}
		if !route.Relayed {
			route.Name = r.Lane
		}
		routes = append(routes, route)
	}
	return routes, nil
}
