package sqlstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

// An attachment keeps the lease connection for one Run, and records the queues that it consumes.
type attachment struct {
	store  *Store
	route  driver.Route
	queues []driver.Queue

	recorded atomic.Bool
	closed   sync.Once
}

// Attach implements [driver.Attacher]. It makes no request, so that a Run can start in an outage.
func (s *Store) Attach(_ context.Context, r driver.Route, queues []driver.Queue) (driver.Attachment, error) {
	for _, q := range queues {
		s.slots.expect(q.Name)
	}
	s.leaseConn.runs.Add(1)
	return &attachment{store: s, route: r, queues: queues}, nil
}

func (a *attachment) Ready(ctx context.Context) error {
	s := a.store
	if err := s.leaseConn.ready(ctx); err != nil {
		return fmt.Errorf("on the connection for leases: %w", s.explain(err))
	}
	if s.notMigrated != nil || a.recorded.Swap(true) {
		return nil
	}
	err := a.recordQueues(ctx)
	if cause := s.causeOf(err); err != nil && cause != BadSetup && cause != BadValue {
		a.recorded.Store(false) // Any other error is returned only once, as consuming works without the record.
	}
	return err
}

// recordQueues tells qgenctl that the queues exist, and how a message reaches their consumer.
func (a *attachment) recordQueues(ctx context.Context) error {
	s := a.store
	return s.write(ctx, ordinary, func(r runner) error {
		for _, q := range a.queues {
			lane, header := s.lane(a.route, q.Name), encodeHeader(a.route, nil)
			err := r.exec(`INSERT INTO qgen_queues (scope, queue, lane, header, updated_at) VALUES (?, ?, ?, ?, {now}) `+
				s.dialect.orUpdate("scope, queue")+` lane = ?, header = ?, updated_at = {now}`,
				a.route.Scope, q.Name, lane, header, lane, header)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *attachment) Close() error {
	a.closed.Do(a.store.leaseConn.detach)
	return nil
}
