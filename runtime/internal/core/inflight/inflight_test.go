package inflight_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/inflight"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

const lease = time.Minute

// An endless is a subscription that always has messages. It records the size of each other call.
type endless struct {
	body      []byte
	maySettle chan struct{} // Settle waits until it is closed

	mu                sync.Mutex
	extended, settled []int
}

func (e *endless) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	msgs := make([]*driver.Message, limit)
	for i := range msgs {
		msgs[i] = &driver.Message{Body: e.body}
	}
	return msgs, nil
}

func (e *endless) Extend(_ context.Context, msgs []*driver.Message) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.extended = append(e.extended, len(msgs))
	return nil
}

func (e *endless) Settle(_ context.Context, settlements []driver.Settlement) error {
	<-e.maySettle
	e.mu.Lock()
	defer e.mu.Unlock()
	e.settled = append(e.settled, len(settlements))
	return nil
}

func (e *endless) Close() error { return nil }

func start(t *testing.T, bulk bool, bodySize int) (*inflight.Tracker, *endless) {
	sub := &endless{body: make([]byte, bodySize), maySettle: make(chan struct{})}
	phases, end := shutdown.NewPhases(t.Context(), time.Minute)
	t.Cleanup(end)
	logger := slog.New(slog.DiscardHandler)
	tracker := &inflight.Tracker{
		Subscription: sub, Bulk: bulk, Lease: lease, Phases: phases, Logger: logger,
		Retrier: &outage.Retrier{Logger: logger},
	}
	tracker.Start()
	return tracker, sub
}

func ack(tracker *inflight.Tracker, msgs []*driver.Message) {
	for _, msg := range msgs {
		tracker.Settle(driver.Settlement{Message: msg, Action: driver.Ack})
	}
}

func TestCallsAreAsLargeAsTheBrokerAllows(t *testing.T) {
	for bulk, size := range map[bool]int{false: driver.MaxBatchCount, true: driver.MaxBulkCount} {
		synctest.Test(t, func(t *testing.T) {
			tracker, sub := start(t, bulk, 1)
			close(sub.maySettle)
			msgs := slices.Concat(
				tracker.Fetch(t.Context(), size), tracker.Fetch(t.Context(), size), tracker.Fetch(t.Context(), 7))
			time.Sleep(lease / 2)
			ack(tracker, msgs)
			tracker.Close()

			want := []int{size, size, 7}
			if !slices.Equal(sub.extended, want) || !slices.Equal(sub.settled, want) {
				t.Errorf("bulk is %v: extended %v and settled %v, want %v", bulk, sub.extended, sub.settled, want)
			}
		})
	}
}

func TestFetchingWaitsForAcksThatHaveFallenBehind(t *testing.T) {
	for name, tc := range map[string]struct{ bodySize, batchSize, want int }{
		"many messages":  {bodySize: 1, batchSize: 1000, want: 3000},
		"large messages": {bodySize: 1 << 20, batchSize: 4, want: 12},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tracker, sub := start(t, true, tc.bodySize)
				var fetched atomic.Int64
				var consuming sync.WaitGroup
				consuming.Go(func() {
					for range 10 {
						msgs := tracker.Fetch(t.Context(), tc.batchSize)
						fetched.Add(int64(len(msgs)))
						ack(tracker, msgs)
					}
				})

				synctest.Wait()
				if got := fetched.Load(); got != int64(tc.want) {
					t.Errorf("fetched %d messages while no ack went through, want %d", got, tc.want)
				}
				close(sub.maySettle)
				consuming.Wait()
				tracker.Close()
			})
		})
	}
}
