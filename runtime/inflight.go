package runtime

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// inFlight holds the messages of a subscription that are fetched and not yet settled. It keeps
// their leases alive, and passes their settlements to the broker in batches.
type inFlight struct {
	sub     driver.Subscription
	lease   time.Duration
	phases  phases
	retrier *retrier
	logger  *slog.Logger
	settled func([]driver.Settlement) // is called for those that the broker has taken

	settlements chan driver.Settlement
	stopped     sync.WaitGroup
	// extending is a lock that is held during each call of Extend. On some brokers an extension that arrives after
	// a retry would replace the retry's delay.
	extending chan struct{}

	mu   sync.Mutex
	held map[*driver.Message]struct{}
}

func newInFlight(sub driver.Subscription, cfg Config, p phases, r *retrier,
	settled func([]driver.Settlement),
) *inFlight {
	f := &inFlight{
		sub: sub, lease: cfg.Lease, phases: p, retrier: r, logger: cfg.Logger, settled: settled,
		settlements: make(chan driver.Settlement, driver.MaxBatchCount),
		extending:   make(chan struct{}, 1),
		held:        map[*driver.Message]struct{}{},
	}
	ctx, allSettled := context.WithCancel(p.final)
	f.stopped.Go(func() { f.extendUntil(ctx) })
	f.stopped.Go(func() {
		f.settleAll()
		allSettled()
	})
	return f
}

// fetch returns the next batch, or nothing at shutdown.
func (f *inFlight) fetch(limit int) (batch []*driver.Message) {
	stop := f.phases.stop
	for len(batch) == 0 && stop.Err() == nil {
		f.retrier.waitOutOutage(stop)
		f.retrier.untilOK(stop, "fetch messages", func() (err error) {
			batch, err = f.sub.Fetch(stop, limit)
			return err
		})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, msg := range batch {
		f.held[msg] = struct{}{}
	}
	return batch
}

func (f *inFlight) settle(s driver.Settlement) { f.settlements <- s }

// close returns when every settlement has reached the broker, or has been given up on.
func (f *inFlight) close() {
	close(f.settlements)
	f.stopped.Wait()
}

// linger is how long a settlement waits for those of other messages in flight.
const linger = 25 * time.Millisecond

// gather returns first with the settlements that follow it soon.
func (f *inFlight) gather(first driver.Settlement) []driver.Settlement {
	batch, deadline := []driver.Settlement{first}, time.After(linger)
	for len(batch) < min(f.size(), driver.MaxBatchCount) {
		select {
		case s, open := <-f.settlements:
			if !open {
				return batch
			}
			batch = append(batch, s)
		case <-deadline:
			return batch
		}
	}
	return batch
}

func (f *inFlight) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.held)
}

func (f *inFlight) settleAll() {
	for first := range f.settlements {
		batch := f.gather(first)
		f.stopExtending(batch)
		if err := f.trySettle(batch); err != nil { // the batches behind it do not wait for this one
			f.stopped.Go(func() { f.settleAgain(batch, err) })
		}
	}
}

// stopExtending returns once no extension can undo one of the settlements.
func (f *inFlight) stopExtending(batch []driver.Settlement) {
	if slices.ContainsFunc(batch, func(s driver.Settlement) bool { return !isAck(s) }) {
		f.extending <- struct{}{}
		defer func() { <-f.extending }()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range batch {
		delete(f.held, s.Message)
	}
}

func isAck(s driver.Settlement) bool { return s.Action == driver.Ack }

func (f *inFlight) trySettle(batch []driver.Settlement) error {
	if err := f.sub.Settle(f.phases.final, batch); err != nil {
		return err
	}
	if slices.ContainsFunc(batch, isAck) {
		f.retrier.progress.Add(1)
	}
	f.settled(batch)
	return nil
}

// settleAgain repeats a batch that has failed with err. If that is no outage, it settles what it
// can of the batch. The other messages come again when their leases end.
func (f *inFlight) settleAgain(batch []driver.Settlement, err error) {
	ctx := f.phases.final
	if f.retrier.after(ctx, "settle messages", err, func() error { return f.trySettle(batch) }) == nil {
		return
	}
	unsettled := 0
	for _, s := range batch {
		s.Error = asciiText(s.Error) // the broker may be unable to store the text as it is
		if ctx.Err() != nil || f.trySettle([]driver.Settlement{s}) != nil {
			unsettled++
		}
	}
	if unsettled > 0 {
		f.logger.WarnContext(ctx, "left messages unsettled; they will be delivered again", "count", unsettled)
	}
}

func (f *inFlight) extendUntil(ctx context.Context) {
	pause := f.lease / 3
	for sleep(ctx, pause) {
		pause = f.lease / 3
		if err := f.extendAll(ctx); err != nil && ctx.Err() == nil {
			f.logger.WarnContext(ctx, "cannot extend the leases of messages", "error", errorText(err))
			pause = f.lease / 10
		}
	}
}

// extendAll extends each lease that it can, and returns the last error.
func (f *inFlight) extendAll(ctx context.Context) (last error) {
	f.extending <- struct{}{}
	defer func() { <-f.extending }()
	f.mu.Lock()
	msgs := slices.Collect(maps.Keys(f.held))
	f.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, f.lease/2)
	defer cancel()
	for batch := range slices.Chunk(msgs, driver.MaxBatchCount) {
		if err := f.sub.Extend(ctx, batch); err != nil {
			last = err
		}
	}
	return last
}
