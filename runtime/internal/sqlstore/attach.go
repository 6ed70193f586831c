package sqlstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// An attachment keeps the lease connection open for one Run, and records the routes of its queues.
type attachment struct {
	db       *sqldb.DB
	messages *queue.Table
	route    driver.Route
	queues   []driver.Queue

	routesRecorded atomic.Bool
	closeOnce      sync.Once
}

// Attach implements [driver.Attacher]. It makes no request, so that a Run can start during an outage.
func (s *Store) Attach(_ context.Context, r driver.Route, queues []driver.Queue) (driver.Attachment, error) {
	for _, q := range queues {
		s.db.ReserveSlot(q.Name)
	}
	s.db.Leases().Attach()
	return &attachment{db: s.db, messages: s.messages, route: r, queues: queues}, nil
}

func (a *attachment) Ready(ctx context.Context) error {
	errs := &a.db.Dialect().Errors
	if err := a.db.Leases().Ready(ctx); err != nil {
		return fmt.Errorf("on the connection for leases: %w", errs.Explain(err))
	}
	if a.routesRecorded.Swap(true) {
		return nil
	}

	// Consuming works without the record of the routes. So an error that will not go away is returned
	// only once, and after any other error the next call tries again.
	err := a.messages.RecordRoutes(ctx, a.route, a.queues)
	cause := errs.CauseOf(err)
	if err != nil && cause != sqldb.BadSetup && cause != sqldb.BadValue {
		a.routesRecorded.Store(false)
	}
	return err
}

func (a *attachment) Close() error {
	a.closeOnce.Do(a.db.Leases().Detach)
	return nil
}
