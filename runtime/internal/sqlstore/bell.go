package sqlstore

import "sync"

// A bell wakes this process's idle consumers when their lane may have a message.
type bell struct {
	mu    sync.Mutex
	lanes map[string]chan struct{}
}

// next returns a channel that the next ring closes.
func (b *bell) next(lane string) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lanes == nil {
		b.lanes = map[string]chan struct{}{}
	}
	if b.lanes[lane] == nil {
		b.lanes[lane] = make(chan struct{})
	}
	return b.lanes[lane]
}

func (b *bell) ring(lane string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ch := b.lanes[lane]; ch != nil {
		close(ch)
		delete(b.lanes, lane)
	}
}
