package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// A QueueStatus counts what the store holds of a queue, in all scopes. The messages that another
// broker holds are not in it.
type QueueStatus struct {
	Queue string // as in the spec
	As    string // its name in the database, if WithQueueNames has changed that

	Ready    int // due, and waiting for a consumer
	Delayed  int // sent with a delay, snoozed, or backing off
	InFlight int // leased to a consumer
	Outbox   int // waiting to be relayed to another broker
	// Waiting counts the messages of a queue with order_by that wait for an earlier one of their order key.
	Waiting int
	// Relayed says that a message or an open dead letter is bound for another broker.
	Relayed bool
	// Elsewhere says that another broker carries the queue, so that Ready, Delayed, InFlight and
	// Oldest leave out its messages, but for those in its inbox. Without a recorded
	// [Route], this is a guess from what the queue has left in the tables.
	Elsewhere bool
	// Oldest is when the oldest of the counted messages was sent, even with a long delay. It is zero if there is none.
	Oldest time.Time
	// ReadySince is since when the longest waiting of the Ready messages has been due. It is zero if there is none.
	ReadySince time.Time
	// OutboxDelayed counts those in the Outbox that only wait for their delay.
	OutboxDelayed int
	// OutboxSince is since when the others have waited there. It is zero if there is none.
	OutboxSince time.Time

	// Pauses has each pause that is in force, in any scope.
	Pauses []Pause
	// Schedules has the queue's schedule in each scope in which one has run.
	Schedules []Schedule

	DeadLetters map[driver.Reason]int // the number of open letters for each reason

	// BlockedKeys and Gaps count the two kinds of [StoppedKey].
	BlockedKeys, Gaps int
	// Unattended says that messages wait for a consumer with order_by, and that none seems to run. Start one, or
	// call [Client.Release].
	Unattended bool

	// SplitBetween names the services that have consumed the queue in the last three minutes, if there are
	// several. Each message reaches only one of them.
	SplitBetween []string
}

// A Schedule says how far the schedule of a queue has come in one scope.
type Schedule struct {
	Scope string
	// Description says the schedule in words.
	Description string
	// LastTick is the time of the last tick that was sent. It is zero until one has been.
	LastTick time.Time
	// NextTick is the time of the tick to come. If it is minutes in the past, no process is sending ticks.
	NextTick time.Time
}

// Status returns each queue that has a message, an open dead letter, a claim, a route, a pause or a schedule, sorted
// by name.
func (c *Client) Status(ctx context.Context) ([]QueueStatus, error) {
	routes, err := c.Routes(ctx)
	if err != nil {
		return nil, err
	}
	all := statuses{byKey: map[statusKey]*QueueStatus{}, homes: map[string]string{}}
	hasRoute := map[string]bool{}
	for _, r := range routes {
		s := all.of(r.Queue, cmp.Or(r.Name, r.Queue))
		s.Elsewhere = s.Elsewhere || r.Relayed
		hasRoute[r.Queue] = true
	}

	if err := c.addOrderedQueues(ctx, all, hasRoute); err != nil {
		return nil, err
	}
	if err := c.countMessages(ctx, all); err != nil {
		return nil, err
	}
	if err := c.countLetters(ctx, all); err != nil {
		return nil, err
	}
	if err := c.addSplits(ctx, all); err != nil {
		return nil, err
	}
	if err := c.addIdleQueues(ctx, all); err != nil {
		return nil, err
	}
	if err := c.addPauses(ctx, all, routes); err != nil {
		return nil, err
	}
	if err := c.addSchedules(ctx, all, routes); err != nil {
		return nil, err
	}
	if err := c.guessBrokers(ctx, all, hasRoute); err != nil {
		return nil, err
	}
	return all.sorted(), nil
}

// statuses holds the status of each queue while it is being collected.
type statuses struct {
	byKey map[statusKey]*QueueStatus
	// homes has the lane from which an ordered queue is consumed, for the group of lanes in which its messages wait.
	homes map[string]string
}

// A statusKey holds the Queue and the As of a status. A queue can be stored under several names.
type statusKey struct{ queue, as string }

// of returns the status that counts the messages of a queue in a lane, and creates it if needed. A lane
// is where the store keeps a message: under the queue's name in the database, in an outbox, in an inbox, or
// with others that wait for their turn.
func (all statuses) of(queueName, lane string) *QueueStatus {
	if queue.IsOrderLane(lane) {
		lane = cmp.Or(all.homes[lane], queueName)
	}
	relayed := queue.IsOutbox(lane)
	_, isInbox := queue.InboxScope(lane)
	key := statusKey{queue: queueName}
	if lane != queueName && !relayed && !isInbox {
		key.as = lane
	}

	s := all.byKey[key]
	if s == nil {
		s = &QueueStatus{Queue: key.queue, As: key.as, DeadLetters: map[driver.Reason]int{}}
		all.byKey[key] = s
	}
	s.Relayed = s.Relayed || relayed
	return s
}

// list makes sure that a queue has a status under its own name.
func (all statuses) list(queueName string) { all.of(queueName, queueName) }

// consumedIn returns the status of what the consumer of a queue in a scope reads, and creates it if needed.
func (all statuses) consumedIn(scope, queueName string, routes []Route) *QueueStatus {
	for _, r := range routes {
		if r.Scope == scope && r.Queue == queueName {
			return all.of(queueName, cmp.Or(r.Name, queueName))
		}
	}
	return all.of(queueName, queueName)
}

func (all statuses) sorted() []QueueStatus {
	list := make([]QueueStatus, 0, len(all.byKey))
	for _, s := range all.byKey {
		list = append(list, *s)
	}
	slices.SortFunc(list, func(a, b QueueStatus) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.As, b.As))
	})
	return list
}

// addOrderedQueues counts what holds up each ordered queue. It must run before the lanes of those are counted.
func (c *Client) addOrderedQueues(ctx context.Context, all statuses, hasRoute map[string]bool) error {
	queues, err := c.tables.Order.Queues(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		summary, err := c.tables.Order.Summarize(ctx, q)
		if err != nil {
			return err
		}
		all.homes[q.Prefix] = q.Home
		s := all.of(q.Name, q.Prefix)
		s.BlockedKeys += summary.BlockedKeys
		s.Gaps += summary.Gaps
		s.Unattended = s.Unattended || summary.Unattended
		if _, isInbox := queue.InboxScope(q.Home); isInbox && !hasRoute[q.Name] {
			s.Elsewhere = true
		}
	}
	return nil
}

func (c *Client) countMessages(ctx context.Context, all statuses) error {
	counts, err := c.tables.Messages.Count(ctx)
	if err != nil {
		return err
	}
	for _, count := range counts {
		s := all.of(count.Queue, count.Lane)
		switch {
		case queue.IsOutbox(count.Lane):
			s.Outbox += count.Total
			s.OutboxDelayed += count.Unstarted
			s.OutboxSince = earliest(s.OutboxSince, count.DueSince, count.OldestFetched)
		case queue.IsOrderLane(count.Lane):
			s.Waiting += count.Total
		default:
			s.Ready += count.Due
			s.ReadySince = earliest(s.ReadySince, count.DueSince)
			s.InFlight += count.Leased
			s.Delayed += count.Total - count.Due - count.Leased
		}
		s.Oldest = earliest(s.Oldest, count.Oldest)
	}
	return nil
}

// earliest returns the earliest of times that is not zero, or else the zero time.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func (c *Client) countLetters(ctx context.Context, all statuses) error {
	counts, err := c.tables.DeadLetters.CountOpen(ctx)
	if err != nil {
		return err
	}
	for _, count := range counts {
		all.of(count.Queue, count.Lane).DeadLetters[count.Reason] += count.Open
	}
	return nil
}

// addSplits names the services that split a queue between them.
func (c *Client) addSplits(ctx context.Context, all statuses) error {
	records, err := c.tables.Services.Sharing(ctx)
	if err != nil {
		return err
	}
	for _, r := range records {
		name := r.Lane
		if queue.IsOutbox(r.Lane) {
			name = r.Queue // The record is no message, so it must not set Relayed.
		}
		s := all.of(r.Queue, name)
		s.SplitBetween = append(s.SplitBetween, r.Service)
	}
	return nil
}

func (c *Client) addPauses(ctx context.Context, all statuses, routes []Route) error {
	pauses, err := c.Pauses(ctx)
	for _, p := range pauses {
		s := all.consumedIn(p.Scope, p.Queue, routes)
		s.Pauses = append(s.Pauses, p)
		s.Unattended = false // A paused consumer leaves its messages alone too.
	}
	return err
}

func (c *Client) addSchedules(ctx context.Context, all statuses, routes []Route) error {
	schedules, err := c.tables.Schedules.List(ctx)
	for _, each := range schedules {
		s := all.consumedIn(each.Scope, each.Queue, routes)
		s.Schedules = append(s.Schedules, Schedule{
			Scope: each.Scope, Description: each.Description, LastTick: each.LastTick, NextTick: each.NextTick,
		})
	}
	return err
}

// addIdleQueues lists the queues that have claims and nothing else.
func (c *Client) addIdleQueues(ctx context.Context, all statuses) error {
	withClaims, err := c.tables.Claims.Queues(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for key := range all.byKey {
		listed[key.queue] = true
	}
	for _, name := range withClaims {
		if !listed[name] {
			all.list(name)
		}
	}
	return nil
}
