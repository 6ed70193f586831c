package sqlstore

import (
	"sync"
	"time"
)

// A Bell wakes this process's idle consumers when their lane may have a message.
type Bell struct {
	// Wanted, if set, is called whenever a consumer is about to wait.
	Wanted func()

	mu        sync.Mutex
	lanes     map[string]chan struct{}
	connected bool
}

// connectedPoll is the poll of a connected bell. It finds what nobody announces: a lease that
// another process let lapse, or a retry that it left behind.
const connectedPoll = time.Second

// Next returns a channel that the next ring closes, and how long to wait for that at most.
func (b *Bell) Next(lane string, poll time.Duration) (<-chan struct{}, time.Duration) {
	if b.Wanted != nil {
		b.Wanted()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lanes == nil {
		b.lanes = map[string]chan struct{}{}
	}
	if b.lanes[lane] == nil {
		b.lanes[lane] = make(chan struct{})
	}
	if b.connected {
		poll = connectedPoll
	}
	return b.lanes[lane], poll
}

// Ring wakes the consumers of a lane.
func (b *Bell) Ring(lane string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ch := b.lanes[lane]; ch != nil {
		close(ch)
		delete(b.lanes, lane)
	}
}

// SetConnected says whether the bell is rung for other processes' sends too. It wakes everyone,
// as a ring may have been missed.
func (b *Bell) SetConnected(connected bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.connected = connected
	for _, ch := range b.lanes {
		close(ch)
	}
	clear(b.lanes)
}
