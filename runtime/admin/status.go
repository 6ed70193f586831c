package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A QueueStatus counts what the store holds of a queue, in all scopes. The messages that another
// broker holds are not in it.
type QueueStatus struct {
	Queue string // as in the spec
	As    string // its name in the database, if WithQueueNames has changed that

	Ready    int // due, and waiting for a consumer
	Delayed  int // sent with a delay, or backing off
	InFlight int // leased to a consumer
	Outbox   int // waiting to be relayed to another broker
	// Relayed says that a message or an open dead letter is bound for another broker.
	Relayed bool
	// Elsewhere says that another broker carries the queue, so that Ready, Delayed, InFlight and
	// Oldest leave out its messages. Without a recorded [Route], this is a guess from what the
	// queue has left in the tables.
	Elsewhere bool
	// Oldest is when the oldest of all these was sent. It is zero if there is none.
	Oldest time.Time

	DeadLetters map[driver.Reason]int // those that are open
}

// Status returns each queue that has a message, an open dead letter, a claim or a route, by name.
func (c *Client) Status(ctx context.Context) ([]QueueStatus, error) {
	all := statuses{}
	routes, err := c.Routes(ctx)
	if err != nil {
		return nil, err
	}
	recorded := map[string]bool{}
	for _, r := range routes {
		s := all.of(r.Queue, cmp.Or(r.Name, r.Queue))
		s.Elsewhere = s.Elsewhere || r.Relayed
		recorded[r.Queue] = true
	}
	for _, add := range []func(context.Context, statuses) error{c.countMessages, c.countLetters, c.addIdleQueues} {
		if err := add(ctx, all); err != nil {
			return nil, err
		}
	}
	if err := c.guessBrokers(ctx, all, recorded); err != nil {
		return nil, err
	}
	list := make([]QueueStatus, 0, len(all))
	for s := range maps.Values(all) {
		list = append(list, *s)
	}
	slices.SortFunc(list, func(a, b QueueStatus) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.As, b.As)) })
	return list, nil
}

type statuses map[[2]string]*QueueStatus

func (all statuses) of(queue, lane string) *QueueStatus {
	relayed := strings.HasPrefix(lane, sqlstore.Outbox)
	if lane == queue || relayed {
		lane = ""
	}
	name := [2]string{queue, lane}
	if all[name] == nil {
		all[name] = &QueueStatus{Queue: queue, As: lane, DeadLetters: map[driver.Reason]int{}}
	}
	all[name].Relayed = all[name].Relayed || relayed
	return all[name]
}

func (c *Client) countMessages(ctx context.Context, all statuses) error {
	type row struct {
		queue, lane            string
		total, ready, inFlight int
		oldest                 time.Time
	}
	rows, err := sqlstore.Select(ctx, c.console,
		func(r *row) []any {
			return []any{&r.queue, &r.lane, &r.total, &r.ready, &r.inFlight, instant{&r.oldest}}
		},
		`SELECT queue, lane, COUNT(*), COUNT(CASE WHEN due_at <= {now} THEN 1 END),
			COUNT(CASE WHEN due_at > {now} THEN receipt END), MIN(sent_at)
		FROM qgen_messages GROUP BY queue, lane`)
	for _, r := range rows {
		s := all.of(r.queue, r.lane)
		if strings.HasPrefix(r.lane, sqlstore.Outbox) {
			s.Outbox += r.total
		} else {
			s.Ready, s.Delayed, s.InFlight = r.ready, r.total-r.ready-r.inFlight, r.inFlight
		}
		if s.Oldest.IsZero() || r.oldest.Before(s.Oldest) {
			s.Oldest = r.oldest
		}
	}
	return err
}

func (c *Client) countLetters(ctx context.Context, all statuses) error {
	type row struct {
		queue, lane string
		reason      driver.Reason
		count       int
	}
	rows, err := sqlstore.Select(ctx, c.console, func(r *row) []any { return []any{&r.queue, &r.lane, &r.reason, &r.count} },
		`SELECT queue, lane, reason, COUNT(*) FROM qgen_dead_letters WHERE open_as IS NOT NULL GROUP BY queue, lane, reason`)
	for _, r := range rows {
		all.of(r.queue, r.lane).DeadLetters[r.reason] += r.count
	}
	return err
}

func (c *Client) addIdleQueues(ctx context.Context, all statuses) error {
	listed := map[string]bool{}
	for name := range all {
		listed[name[0]] = true
	}
	queues, err := c.distinct(ctx, "queue")
	for _, queue := range queues {
		if !listed[queue] {
			all.of(queue, queue)
		}
	}
	return err
}
