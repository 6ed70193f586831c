package queue

import (
	"sync"
	"time"
)

// A Notifier wakes this process's idle consumers when their lane may have a message. The zero value
// is ready to use.
type Notifier struct {
	// OnWatch, if set, is called whenever a consumer is about to wait. An adapter can use it to start
	// listening to other processes only once somebody needs that.
	OnWatch func()

	mu        sync.Mutex
	watched   map[string]chan struct{} // by lane
	listening bool
}

// pollWhileListening is how often a consumer polls while it hears of other processes' sends. The poll
// finds what nobody announces: a lease that another process let expire, or a retry that it left behind.
const pollWhileListening = time.Second

// Watch returns a channel that the next notification for lane closes. It also returns how long to wait
// for that at most, which is poll unless the notifier is listening to other processes.
func (n *Notifier) Watch(lane string, poll time.Duration) (<-chan struct{}, time.Duration) {
	if n.OnWatch != nil {
		n.OnWatch()
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.watched == nil {
		n.watched = map[string]chan struct{}{}
	}
	if n.watched[lane] == nil {
		n.watched[lane] = make(chan struct{})
	}
	if n.listening {
		poll = pollWhileListening
	}
	return n.watched[lane], poll
}

// Notify wakes the consumers of a lane.
func (n *Notifier) Notify(lane string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ch := n.watched[lane]; ch != nil {
		close(ch)
		delete(n.watched, lane)
	}
}

// SetListening says whether the adapter calls Notify for the sends of other processes too. It wakes
// all consumers, as a notification may have been missed.
func (n *Notifier) SetListening(listening bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listening = listening
	for _, ch := range n.watched {
		close(ch)
	}
	clear(n.watched)
}
