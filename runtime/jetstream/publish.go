package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// A publisher sends batches to streams, and waits for their confirmations. The publisher in nats.go is not used,
// because it gives each message a fixed time, which a slow link exceeds.
type publisher struct {
	conn   connection
	prefix string // A confirmation arrives on this subject, followed by the number of its message.

	mu      sync.Mutex
	inbox   *nats.Subscription
	next    uint64 // the number for the next message
	waiting map[uint64]unconfirmed
}

// An unconfirmed is a published message whose result has not arrived.
type unconfirmed struct {
	index   int // in its batch
	results chan<- publishResult
}

type publishResult struct {
	index int // of the message in its batch
	err   error
}

func newPublisher(conn connection) *publisher {
	return &publisher{conn: conn, prefix: conn.nats.NewInbox() + ".", waiting: map[uint64]unconfirmed{}}
}

func (p *publisher) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inbox != nil {
		_ = p.inbox.Unsubscribe() // This fails only if the connection is closed.
		p.inbox = nil
	}
}

// publish returns an error for each message, which is nil if a stream has confirmed it.
func (p *publisher) publish(ctx context.Context, msgs []*nats.Msg) []error {
	errs := p.publishOnce(ctx, msgs)
	// No stream listens for a moment while a cluster elects a leader. A message that met no stream was not stored,
	// so it is safe to publish it again.
	for range 2 {
		var again []*nats.Msg
		var indexes []int
		for i, err := range errs {
			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				again = append(again, msgs[i])
				indexes = append(indexes, i)
			}
		}
		if len(again) == 0 || !wait.Sleep(ctx, jetstream.DefaultPubRetryWait) {
			break
		}
		for i, err := range p.publishOnce(ctx, again) {
			errs[indexes[i]] = err
		}
	}
	return errs
}

func (p *publisher) publishOnce(ctx context.Context, msgs []*nats.Msg) []error {
	if len(msgs) == 0 {
		return nil
	}
	r := request{subject: msgs[0].Subject}
	for _, msg := range msgs {
		r.bytes += len(msg.Data)
	}

	errs := make([]error, len(msgs))
	answered := make([]bool, len(msgs))
	failure := p.conn.do(ctx, r, func(ctx context.Context) error {
		return p.publishAndWait(ctx, msgs, errs, answered)
	})
	for i := range msgs {
		if !answered[i] {
			errs[i] = failure
		}
	}
	return errs
}

// publishAndWait publishes msgs, and fills in errs and answered for each result that arrives before ctx ends.
func (p *publisher) publishAndWait(ctx context.Context, msgs []*nats.Msg, errs []error, answered []bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	results := make(chan publishResult, len(msgs))
	first, err := p.register(len(msgs), results)
	if err != nil {
		return err
	}
	defer p.unregister(first, len(msgs))

	for i, msg := range msgs {
		number := first + uint64(i)
		msg.Reply = p.prefix + strconv.FormatUint(number, 10)
		if err := p.conn.nats.PublishMsg(msg); err != nil {
			p.report(number, p.conn.translate(err))
		}
	}

	for range msgs {
		select {
		case result := <-results:
			errs[result.index] = result.err
			answered[result.index] = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// register reserves n consecutive numbers for reply subjects, and returns the first.
func (p *publisher) register(n int, results chan<- publishResult) (first uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inbox == nil {
		inbox, err := p.conn.nats.Subscribe(p.prefix+"*", p.receive)
		if err != nil {
			return 0, err
		}
		p.inbox = inbox
	}

	first = p.next
	for i := range n {
		p.waiting[p.next] = unconfirmed{index: i, results: results}
		p.next++
	}
	return first, nil
}

func (p *publisher) unregister(first uint64, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range uint64(n) {
		delete(p.waiting, first+i)
	}
}

func (p *publisher) receive(reply *nats.Msg) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(reply.Subject, p.prefix), 10, 64); err == nil {
		p.report(number, confirmationError(reply))
	}
}

// report passes on the first result for a message. It never blocks, as the channel has room for the whole batch.
func (p *publisher) report(number uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if msg, ok := p.waiting[number]; ok {
		delete(p.waiting, number)
		msg.results <- publishResult{index: msg.index, err: err}
	}
}

// confirmationError returns nil if reply says that a stream has stored the message.
func confirmationError(reply *nats.Msg) error {
	if len(reply.Data) == 0 && reply.Header.Get(headerStatus) == statusNoResponders {
		return jetstream.ErrNoStreamResponse
	}
	var ack struct {
		Stream string              `json:"stream"`
		Error  *jetstream.APIError `json:"error"`
	}
	err := json.Unmarshal(reply.Data, &ack)
	switch {
	case ack.Error != nil:
		return ack.Error
	case err != nil || ack.Stream == "":
		return fmt.Errorf("%w; does another subscriber answer on the queue's subject?", jetstream.ErrInvalidJSAck)
	}
	return nil
}
