package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// pullWait is the longest that the server holds a pull for which it has no message.
const pullWait = time.Second

// pullExpiry returns a random time below pullWait. On 2.9, a redelivery that is due just as a pull expires is counted
// and not sent. Leases and delays are mostly whole seconds, so pulls of a whole second would often meet one.
func pullExpiry() time.Duration { return pullWait*6/10 + rand.N(pullWait*3/10) }

// A puller asks the server for messages, and holds them until they are fetched.
//
// The server counts a delivery when it sends the message, so none may be dropped here. The pulls of package jetstream
// stop listening after a fixed time. These all share one inbox, which stays open as long as the subscription, so a
// message is kept however late it comes.
type puller struct {
	link    link
	subject string // to which pulls are sent
	prefix  string // of the inbox; the number of a pull follows
	inbox   *nats.Subscription
	extend  func(context.Context, []*driver.Message) error
	changed chan struct{} // signals that a message has arrived

	mu       sync.Mutex
	latest   *pull
	window   window
	arrived  []*driver.Message
	extender *time.Timer // set while arrived may have messages
	closed   bool
}

// A pull is one request for messages. The puller's lock guards the fields that change.
type pull struct {
	number  int
	request pullRequest
	epoch   epoch
	ackWait time.Duration
	sent    time.Time

	count, bytes int // of what has arrived
	stopWatching func()
	done         chan struct{} // closed when the pull has ended
	err          error
}

// A pullRequest is the body of a pull, in the server's words.
type pullRequest struct {
	Batch    int           `json:"batch"`
	Expires  time.Duration `json:"expires"`
	NoWait   bool          `json:"no_wait,omitempty"` // with Expires: wait for the first message, and not for more
	MaxBytes int           `json:"max_bytes,omitempty"`
}

func (p *pull) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func newPuller(l link, stream string, extend func(context.Context, []*driver.Message) error) (*puller, error) {
	p := &puller{
		link: l, subject: apiPrefix + "CONSUMER.MSG.NEXT." + stream + "." + durable, prefix: l.conn.NewInbox() + ".",
		extend: extend, changed: make(chan struct{}, 1), window: window{bytes: firstWindow},
	}
	inbox, err := l.conn.Subscribe(p.prefix+"*", p.receive)
	if err != nil {
		return nil, l.explain(err)
	}
	p.inbox = inbox
	return p, inbox.SetPendingLimits(-1, -1)
}

// open returns the pull that the server may still be answering, or nil.
func (p *puller) open() *pull {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil || p.latest.ended() {
		return nil
	}
	return p.latest
}

// start sends a pull for at most limit messages.
func (p *puller) start(limit, meanSize int, c *jetstream.ConsumerConfig, e epoch) (*pull, error) {
	if err := p.link.connected(); err != nil {
		return nil, err
	}
	// On 2.9, a redelivery that does not fit max_bytes loses an attempt, and sets the consumer's position back.
	canLimitBytes := p.link.atLeast(2, 12)

	p.mu.Lock()
	next := &pull{epoch: e, ackWait: c.AckWait, sent: time.Now(), done: make(chan struct{})}
	next.request.Batch = p.window.count(limit, meanSize)
	next.request.Expires = atMost(pullExpiry(), c.MaxRequestExpires)
	if next.request.Batch > 1 { // a single message is taken whatever its size
		next.request.NoWait = true
		if canLimitBytes {
			next.request.MaxBytes = atMost(p.window.bytes, c.MaxRequestMaxBytes)
		}
	}
	if p.latest != nil {
		next.number = p.latest.number + 1
	}
	// The pull outlives the Fetch that starts it, so it is watched without that call's context.
	watched, stop := p.link.watch(context.Background(), request{
		subject: p.subject, bytes: max(p.window.size, meanSize), hold: pullWait, timeout: pullWait,
	})
	next.stopWatching = stop
	p.latest = next
	p.mu.Unlock()

	context.AfterFunc(watched, func() {
		err := context.Cause(watched)
		if errors.Is(err, errNoAnswer) { // a server can drop a pull that expires, and a new leader knows of none
			err = nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.end(next, err)
	})
	body, err := json.Marshal(next.request)
	if err == nil {
		err = p.link.conn.PublishRequest(p.subject, p.prefix+strconv.Itoa(next.number), body)
	}
	if err != nil {
		stop()
		<-next.done
		return nil, p.link.explain(err)
	}
	return next, nil
}

// atMost applies a limit of the consumer's, for which 0 means none.
func atMost[T int | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}

// end is called with the lock held. Only the first call for a pull counts.
func (p *puller) end(ended *pull, err error) {
	if ended.ended() {
		return
	}
	p.window.record(ended.count, ended.bytes, time.Since(ended.sent), min(ended.ackWait/4, time.Second))
	ended.err = err
	close(ended.done)
	ended.stopWatching()
}

// receive is called for one message at a time, in the order of arrival.
func (p *puller) receive(m *nats.Msg) {
	p.mu.Lock()
	current := p.latest
	p.mu.Unlock()
	if current == nil {
		return
	}
	if m.Reply == "" {
		p.receiveStatus(current, m)
		return
	}
	meta, err := m.Metadata()
	if err != nil {
		return // it is not a delivery
	}
	// A delivery does not say which pull it answers, so a late one counts for the current pull.
	msg := message(m, meta, current.epoch)
	if time.Since(current.sent) > current.ackWait/3 {
		// Much of its lease has passed, or all. An extension would leave it among the messages that the server is
		// about to deliver again. A nak with a delay takes it out, and counts no delivery.
		msg.Receipt.(*receipt).renewed = p.link.conn.Publish(m.Reply, delayedNak(current.ackWait)) == nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived = append(p.arrived, msg)
	if p.extender == nil {
		p.extender = time.AfterFunc(current.ackWait/4, p.extendArrived)
	}
	current.count++
	current.bytes += m.Size()
	if r := current.request; current.count >= r.Batch || r.MaxBytes > 0 && current.bytes >= r.MaxBytes {
		p.end(current, nil)
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *puller) receiveStatus(current *pull, m *nats.Msg) {
	status := m.Header.Get(headerStatus)
	if m.Subject != p.prefix+strconv.Itoa(current.number) || status == statusHeartbeat {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(current, statusError(status, m.Header.Get(headerDescription)))
}

// statusError returns nil for a status that is the ordinary end of a pull.
func statusError(status, description string) error {
	switch {
	case status == statusNoMessages, status == statusExpired:
		return nil
	case description == "Message Size Exceeds MaxBytes", description == "Batch Completed":
		return nil
	case status == statusNoResponders:
		return fmt.Errorf("it is gone, or has no leader: %w", nats.ErrNoResponders)
	case status == statusInvalid, strings.HasPrefix(description, "Exceeded Max"), strings.Contains(description, "push"):
		return misconfigured("its settings refuse a pull: %s", description)
	}
	return fmt.Errorf("the server has ended a pull: %s %s", status, description)
}

// extendArrived keeps the leases of the messages that have not been fetched, for as long as there are any.
func (p *puller) extendArrived() {
	p.mu.Lock()
	msgs := slices.Clone(p.arrived)
	if len(msgs) == 0 || p.closed {
		p.extender = nil
		p.mu.Unlock()
		return
	}
	p.extender.Reset(p.latest.ackWait / 4)
	p.mu.Unlock()
	_ = p.extend(context.Background(), msgs) // it fails only without a connection, and is tried again
}

// waiting returns how many messages have arrived and are not taken.
func (p *puller) waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.arrived)
}

// take returns at most limit of the messages that have arrived. The caller keeps their leases from then on.
func (p *puller) take(limit int) []*driver.Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(limit, len(p.arrived))
	taken := slices.Clone(p.arrived[:n])
	p.arrived = slices.Delete(p.arrived, 0, n)
	return taken
}

// await waits until current has ended, and returns its error. It returns earlier if messages are waiting and the rest
// is slow, or some time after ctx has ended.
func (p *puller) await(ctx context.Context, current *pull) error {
	// The end of ctx does not cut a pull short on a sound link, so that the caller gets all that was leased for it.
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(grace, 2*pullWait)
		cancel()
	})()

	var slow <-chan time.Time
	for {
		if slow == nil && p.waiting() > 0 {
			slow = time.After(min(pullWait, current.ackWait/8))
		}
		select {
		case <-current.done:
			return current.err
		case <-p.changed:
		case <-slow:
			return nil
		case <-grace.Done():
			return nil
		}
	}
}

// close waits for an open pull until ctx ends, and returns the messages that nobody has taken.
func (p *puller) close(ctx context.Context) []*driver.Message {
	if current := p.open(); current != nil {
		select {
		case <-current.done:
		case <-ctx.Done():
			current.stopWatching()
		}
	}
	_ = p.inbox.Unsubscribe() // it fails only if the connection or the inbox is closed
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.take(p.waiting())
}
