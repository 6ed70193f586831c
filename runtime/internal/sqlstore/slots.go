package sqlstore

import (
	"context"
	"slices"
	"sync"
	"time"
)

// txSlots limits how many transactions are open at once, so that they leave connections for
// everything else, and shares those places between queues. The next place goes to the queue that has
// the fewest, and one is kept free for each queue that has none, up to half of all.
type txSlots struct {
	mu      sync.Mutex
	size    int       // the most that the pool allows
	limit   int       // less than size for a while after the server has refused a connection
	resized time.Time // when the limit last changed
	shrunk  time.Time // when it was last lowered
	inUse   int

	shares  map[string]*share
	waiting []*share // those with waiters, the one that was served longest ago first
	idle    int      // shares of queues that have no place
}

// A share is what one queue has, and waits for. The store's own transactions have the name "".
type share struct {
	isQueue bool
	inUse   int
	waiters []chan struct{} // the first has got a place when its channel is closed
}

const (
	// growEvery is how often a lowered limit is raised by one.
	growEvery = time.Second
	// shrinkEvery keeps the refusals of one burst from lowering the limit more than once.
	shrinkEvery = 200 * time.Millisecond
)

func newTxSlots(size int) *txSlots {
	return &txSlots{size: size, limit: size, shares: map[string]*share{}}
}

// expect keeps a place free for a queue from now on.
func (s *txSlots) expect(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shareOf(queue)
}

func (s *txSlots) shareOf(queue string) *share {
	sh := s.shares[queue]
	if sh == nil {
		sh = &share{isQueue: queue != ""}
		s.shares[queue] = sh
		if sh.isQueue {
			s.idle++
		}
	}
	return sh
}

// enter waits for a place for a transaction of the given queue.
func (s *txSlots) enter(ctx context.Context, queue string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	sh := s.shareOf(queue)
	if len(s.waiting) == 0 && s.hasRoomFor(sh) {
		s.count(sh, 1)
		s.mu.Unlock()
		return nil
	}
	granted := make(chan struct{})
	if len(sh.waiters) == 0 {
		s.waiting = append(s.waiting, sh)
	}
	sh.waiters = append(sh.waiters, granted)
	s.grant()
	s.mu.Unlock()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		s.giveUp(sh, granted)
		return ctx.Err()
	}
}

func (s *txSlots) giveUp(sh *share, waiter chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(sh.waiters, waiter); i >= 0 {
		sh.waiters = slices.Delete(sh.waiters, i, i+1)
		s.waiting = slices.DeleteFunc(s.waiting, func(sh *share) bool { return len(sh.waiters) == 0 })
	} else { // it has got its place meanwhile
		s.count(sh, -1)
	}
	s.grant()
}

func (s *txSlots) leave(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(s.shares[queue], -1)
	s.grant()
}

// shrink halves the number of transactions, as the server has too few connections for them.
func (s *txSlots) shrink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.shrunk) >= shrinkEvery {
		s.limit = max(min(s.limit, s.inUse)/2, 1)
		s.shrunk, s.resized = time.Now(), time.Now()
	}
}

// isCrowded reports whether the server has lately had too few connections.
func (s *txSlots) isCrowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.shrunk) < 5*growEvery
}

func (s *txSlots) hasRoomFor(sh *share) bool {
	free := s.limit - s.inUse
	return free > 0 && (sh.inUse == 0 || free > min(s.idle, s.limit/2))
}

func (s *txSlots) count(sh *share, change int) {
	if sh.isQueue && (sh.inUse == 0 || sh.inUse+change == 0) {
		s.idle -= change
	}
	sh.inUse += change
	s.inUse += change
}

// grant gives the free places to waiters.
func (s *txSlots) grant() {
	if s.limit < s.size && len(s.waiting) > 0 && time.Since(s.resized) >= growEvery {
		s.limit = min(s.limit+int(time.Since(s.resized)/growEvery), s.size)
		s.resized = time.Now()
	}
	for len(s.waiting) > 0 {
		next := 0
		for i, sh := range s.waiting {
			if sh.inUse < s.waiting[next].inUse {
				next = i
			}
		}
		sh := s.waiting[next]
		if !s.hasRoomFor(sh) {
			return
		}
		s.count(sh, 1)
		close(sh.waiters[0])
		sh.waiters = sh.waiters[1:]
		s.waiting = slices.Delete(s.waiting, next, next+1)
		if len(sh.waiters) > 0 {
			s.waiting = append(s.waiting, sh)
		}
	}
}
