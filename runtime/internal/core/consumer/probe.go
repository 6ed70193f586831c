package consumer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/inflight"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// minProbeWindow is the shortest time that a process has to start its probe, however short its lease is.
	minProbeWindow = 5 * time.Second
	// probeYield is how long a process that has started no probe leaves the next try to the others.
	probeYield = 1500 * time.Millisecond
	// otherKeyWait is how long a probe waits for a message whose key has not failed, if it has one whose key has.
	otherKeyWait = 250 * time.Millisecond
	// maxCandidates is the number of messages after which a probe stops looking for a key that has not failed.
	maxCandidates = 200
)

// probe processes one message after another until a handler has run. A duplicate, for example, proves nothing.
func (c *Consumer) probe(permit *pause.Permit, tracker *inflight.Tracker, dispatcher *dispatcher) {
	// Give up the lease after a while. The queue may be empty, but it may also be that this process cannot reach
	// its broker, or has no free worker.
	window := time.AfterFunc(max(c.Lease, minProbeWindow), permit.Stop)

	ctx := permit.Context()
	for c.Workers.WaitForRoom(ctx) && c.waitForStore(ctx) {
		if candidates := c.fetchCandidates(permit, tracker); len(candidates) > 0 {
			dispatcher.handBack(permit, candidates[1:])
			dispatcher.processNow(permit, candidates[0])
		}
	}
	tookTooLong := !window.Stop()
	if ran := permit.Release(); tookTooLong && !ran {
		wait.Sleep(c.Phases.Stop, probeYield)
	}
}

// fetchCandidates fetches messages until one has a key that has not failed, or no other comes soon. It returns
// them with the best for a probe first.
//
// It holds those that it passes over, because a broker may otherwise bring the same few again and again.
func (c *Consumer) fetchCandidates(permit *pause.Permit, tracker *inflight.Tracker) []*driver.Message {
	candidates := tracker.Fetch(permit.Context(), 1)
	for len(candidates) > 0 && c.sortForProbe(permit, candidates) > 0 && len(candidates) < maxCandidates {
		ctx, cancel := context.WithTimeout(permit.Context(), otherKeyWait)
		more := tracker.Fetch(ctx, min(len(candidates), c.BatchSize))
		cancel()
		if len(more) == 0 {
			break
		}
		candidates = append(candidates, more...)
	}
	return candidates
}

// probePushed takes a probe from a pushed batch, if one is due. It returns the messages that it has not settled.
func (c *Consumer) probePushed(dispatcher *dispatcher, batch []*driver.Message) (rest []*driver.Message) {
	permit := c.Gate.LeaseProbe(func() (keys []string) {
		for _, msg := range batch {
			keys = append(keys, c.Processor.KeyOf(msg))
		}
		return keys
	})
	if permit == nil {
		return batch
	}
	defer permit.Release()

	rest = slices.Clone(batch)
	c.sortForProbe(permit, rest)
	for len(rest) > 0 && !permit.Ended() {
		dispatcher.processNow(permit, rest[0])
		rest = rest[1:]
	}
	return rest
}

// sortForProbe sorts at least one message by the ranks of their keys, and returns the best rank.
func (c *Consumer) sortForProbe(permit *pause.Permit, msgs []*driver.Message) (bestRank int) {
	ranks := map[*driver.Message]int{}
	for _, msg := range msgs {
		ranks[msg] = permit.Rank(c.Processor.KeyOf(msg))
	}
	slices.SortStableFunc(msgs, func(a, b *driver.Message) int { return cmp.Compare(ranks[a], ranks[b]) })
	return ranks[msgs[0]]
}
