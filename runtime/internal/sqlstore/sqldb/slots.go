package sqldb

import (
	"context"
	"slices"
	"sync"
	"time"
)

// txSlots limits how many transactions are open at once, so that they leave connections for
// everything else. It shares the slots fairly: the next free slot goes to the queue that has the
// fewest, and one slot is kept free for each queue that has none, up to half of all slots.
type txSlots struct {
	mu      sync.Mutex
	size    int       // the most slots that the pool allows
	limit   int       // less than size for a while after the server has refused a connection
	resized time.Time // when the limit last changed
	shrunk  time.Time // when the limit was last lowered
	inUse   int

	shares  map[string]*share
	waiting []*share // the shares that have waiters; the first was served longest ago
	idle    int      // how many queues hold no slot
}

// A share holds the slots and the waiters of one queue. The store's own transactions use the
// share with the empty name.
type share struct {
	isQueue bool
	inUse   int
	waiters []chan struct{} // in order of arrival; closing a channel gives its waiter a slot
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

// reserve keeps a slot free for a queue from now on.
func (s *txSlots) reserve(queue string) {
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

// acquire waits for a slot for a transaction of the given queue.
func (s *txSlots) acquire(ctx context.Context, queue string) error {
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

// giveUp ends the wait of a waiter whose context has ended.
func (s *txSlots) giveUp(sh *share, waiter chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(sh.waiters, waiter); i >= 0 {
		sh.waiters = slices.Delete(sh.waiters, i, i+1)
		s.waiting = slices.DeleteFunc(s.waiting, func(sh *share) bool { return len(sh.waiters) == 0 })
	} else {
		s.count(sh, -1) // The waiter was given a slot in the meantime.
	}
	s.grant()
}

func (s *txSlots) release(queue string) {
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
		s.shrunk = time.Now()
		s.resized = s.shrunk
	}
}

// shrankRecently reports whether the server has lately had too few connections.
func (s *txSlots) shrankRecently() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.shrunk) < 5*growEvery
}

// hasRoomFor reports whether sh may take a slot now, without using one that is kept for an idle queue.
func (s *txSlots) hasRoomFor(sh *share) bool {
	free := s.limit - s.inUse
	return free > 0 && (sh.inUse == 0 || free > min(s.idle, s.limit/2))
}

// count records that sh has taken a slot (change is 1) or has given one back (change is -1).
func (s *txSlots) count(sh *share, change int) {
	if sh.isQueue && (sh.inUse == 0 || sh.inUse+change == 0) {
		s.idle -= change
	}
	sh.inUse += change
	s.inUse += change
}

// grant raises a lowered limit if it is time to, and gives the free slots to waiters.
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
