//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// resendTimeout is how long the copies of a batch may take. They are sent after the event's context
// has ended too, in the time that wallTime leaves.
const resendTimeout = 15 * time.Second

// A settler passes the settlements of one batch to Cloudflare.
type settler struct {
	policy cflimits.Policy

	mu      sync.Mutex
	pending []pendingSettlement // those that may need a copy
}

type pendingSettlement struct {
	settlement driver.Settlement
	decided    time.Time
}

// newSettler assumes the settings that `qgen check --wrangler` asks for, as a Worker cannot read them.
// It cannot see its plan either, so it counts on no more retention than the Free plan has.
func newSettler(c driver.Consumer, store driver.Store) *settler {
	specified := cmp.Or(c.Queue.Retention, cflimits.DefaultRetention)
	certain := min(specified, cflimits.FreeRetention)
	_, hasLog := store.(driver.AttemptLog)
	return &settler{policy: cflimits.Policy{
		Consumer: c, Retention: certain, KeepHistory: hasLog,
		DeadRetention: certain, DeadRetries: cflimits.DeadRetries, DeadPause: cflimits.DeadPause(specified),
	}}
}

// settle acks or retries a message at once, so that this holds if the program then crashes. It leaves
// one that may need a copy to finish, which sends all copies together.
func (s *settler) settle(each driver.Settlement) {
	switch {
	case each.Action == driver.Ack:
		each.Message.Receipt.(js.Value).Call("ack")
	case !s.policy.WantsCopy(each, time.Now()):
		s.retry(each)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pending = append(s.pending, pendingSettlement{each, time.Now()})
	}
}

func (s *settler) retry(each driver.Settlement) {
	each.Message.Receipt.(js.Value).Call("retry", cflimits.Seconds(s.policy.RetryDelay(each)))
}

// finish is called after the last settle. It acks each message whose copy is confirmed, and retries the others.
func (s *settler) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resendTimeout)
	defer cancel()
	var settlements []driver.Settlement
	for _, p := range s.pending {
		p.settlement.Delay = max(p.settlement.Delay-time.Since(p.decided), 0)
		settlements = append(settlements, p.settlement)
	}
	send := func(batch []driver.Outgoing) error { return sendCopies(ctx, s.policy.Consumer.Queue, batch) }
	copied := s.policy.Resend(settlements, time.Now(), cflimits.CheckSizes, send)
	for _, each := range settlements {
		if slices.Contains(copied, each.Message) {
			each.Message.Receipt.(js.Value).Call("ack")
		} else {
			s.retry(each)
		}
	}
}

// sendCopies sends delivered messages again. They never go as json, so that no number in a key is
// rounded. They have a delay even if it is 0, as they have waited for the queue's own.
func sendCopies(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	requests := make([]any, len(batch))
	for i, m := range batch {
		request := Queues{}.request(m)
		request["delaySeconds"] = cflimits.Seconds(m.Delay)
		requests[i] = request
	}
	return sendBatch(ctx, q, requests)
}
