//go:build js && wasm

package worker

import (
	"context"
	"slices"
	"sync"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// copyTimeout is how long the copies of a batch may take. They are also sent after the event's context
// has ended, in the time that eventTimeout leaves.
const copyTimeout = 15 * time.Second

// A settler passes the settlements of one batch to Cloudflare.
// Its policy decides which messages are replaced by copies.
type settler struct {
	policy cflimits.Policy

	mu      sync.Mutex
	pending []pendingSettlement // the settlements that may need a copy
}

type pendingSettlement struct {
	settlement driver.Settlement
	decidedAt  time.Time // the time from which its delay counts
}

func newSettler(c driver.Consumer, store driver.Store) *settler {
	_, hasAttemptLog := store.(driver.AttemptLog)
	return &settler{policy: cflimits.WorkerPolicy(c, hasAttemptLog)}
}

// settle acks or retries a message at once, so that the decision stands if the program then crashes.
// It leaves a message that needs a copy to finish, which sends all copies together.
func (s *settler) settle(each driver.Settlement) {
	switch {
	case each.Action == driver.Ack:
		s.ack(each)
	case !s.policy.WantsCopy(each, time.Now()):
		s.retry(each)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pending = append(s.pending, pendingSettlement{settlement: each, decidedAt: time.Now()})
	}
}

// finish sends the copies, acks each message whose copy is confirmed, and retries the others.
// Call it after the last call of settle.
func (s *settler) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTimeout)
	defer cancel()

	var settlements []driver.Settlement
	for _, p := range s.pending {
		p.settlement.Delay = max(p.settlement.Delay-time.Since(p.decidedAt), 0)
		settlements = append(settlements, p.settlement)
	}
	send := func(batch []driver.Outgoing) error { return sendCopies(ctx, s.policy.Consumer.Queue, batch) }
	copied := s.policy.SendCopies(settlements, time.Now(), cflimits.CheckSizes, send)

	for _, each := range settlements {
		if slices.Contains(copied, each.Message) {
			s.ack(each)
		} else {
			s.retry(each)
		}
	}
}

func (s *settler) ack(each driver.Settlement) {
	each.Message.Receipt.(js.Value).Call("ack")
}

func (s *settler) retry(each driver.Settlement) {
	each.Message.Receipt.(js.Value).Call("retry", cflimits.Seconds(s.policy.RetryDelay(each)))
}
