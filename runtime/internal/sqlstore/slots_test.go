package sqlstore

import (
	"context"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A contest has queues ask for places, and counts those that each has got.
type contest struct {
	t     *testing.T
	slots *txSlots
	mu    sync.Mutex
	held  map[string]int
}

func (c *contest) ask(ctx context.Context, queue string, n int) {
	for range n {
		go func() {
			if c.slots.enter(ctx, queue) == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.held[queue]++
			}
		}()
	}
	synctest.Wait()
}

func (c *contest) leave(queue string, n int) {
	for range n {
		c.held[queue]--
		c.slots.leave(queue)
		synctest.Wait()
	}
}

func (c *contest) want(held map[string]int) {
	c.t.Helper()
	if !maps.Equal(c.held, held) {
		c.t.Fatalf("the queues hold %v, want %v", c.held, held)
	}
}

func TestQueuesShareThePlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &contest{t: t, slots: newTxSlots(6), held: map[string]int{}}
		c.slots.expect("late")
		c.ask(t.Context(), "early", 20)
		c.want(map[string]int{"early": 5})
		c.ask(t.Context(), "late", 20)
		c.want(map[string]int{"early": 5, "late": 1})
		c.leave("early", 4)
		c.want(map[string]int{"early": 3, "late": 3})

		c.slots.shrink()
		c.leave("early", 2)
		c.leave("late", 2)
		c.want(map[string]int{"early": 1, "late": 2})
		time.Sleep(3 * growEvery)
		c.leave("late", 1)
		c.want(map[string]int{"early": 3, "late": 3})
	})
}
