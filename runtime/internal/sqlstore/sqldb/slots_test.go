package sqldb

import (
	"context"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// slotUsers asks for slots on behalf of queues, and counts the slots that each queue holds.
type slotUsers struct {
	t     *testing.T
	slots *txSlots
	mu    sync.Mutex
	held  map[string]int
}

func (c *slotUsers) ask(ctx context.Context, queue string, n int) {
	for range n {
		go func() {
			if c.slots.acquire(ctx, queue) == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.held[queue]++
			}
		}()
	}
	synctest.Wait()
}

func (c *slotUsers) release(queue string, n int) {
	for range n {
		c.held[queue]--
		c.slots.release(queue)
		synctest.Wait()
	}
}

func (c *slotUsers) want(held map[string]int) {
	c.t.Helper()
	if !maps.Equal(c.held, held) {
		c.t.Fatalf("the queues hold %v, want %v", c.held, held)
	}
}

func TestQueuesShareTheSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &slotUsers{t: t, slots: newTxSlots(6), held: map[string]int{}}
		c.slots.reserve("late")
		c.ask(t.Context(), "early", 20)
		c.want(map[string]int{"early": 5})
		c.ask(t.Context(), "late", 20)
		c.want(map[string]int{"early": 5, "late": 1})
		c.release("early", 4)
		c.want(map[string]int{"early": 3, "late": 3})

		c.slots.shrink()
		c.release("early", 2)
		c.release("late", 2)
		c.want(map[string]int{"early": 1, "late": 2})
		time.Sleep(3 * growEvery)
		c.release("late", 1)
		c.want(map[string]int{"early": 3, "late": 3})
	})
}
