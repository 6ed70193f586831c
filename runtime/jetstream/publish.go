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
)

// A publisher sends batches to streams, and waits for their confirmations. That of package jetstream gives each
// message a fixed time, which a slow link exceeds.
type publisher struct {
	link   link
	prefix string // of the subjects on which confirmations arrive

	mu      sync.Mutex
	inbox   *nats.Subscription
	next    uint64
	waiting map[uint64]waiter
}

// A waiter is a message of a batch that is not confirmed yet.
type waiter struct {
	index   int
	answers chan<- answer
}

type answer struct {
	index int
	err   error
}

func newPublisher(l link) *publisher {
	return &publisher{link: l, prefix: l.conn.NewInbox() + ".", waiting: map[uint64]waiter{}}
}

func (p *publisher) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inbox != nil {
		_ = p.inbox.Unsubscribe() // it fails only if the connection is closed
		p.inbox = nil
	}
}

// publish returns an error for each message, which is nil if a stream has confirmed it.
func (p *publisher) publish(ctx context.Context, msgs []*nats.Msg) []error {
	errs := p.publishOnce(ctx, msgs)
	// No stream listens for a moment while a cluster elects a leader. Such a message was not stored.
	for range 2 {
		var again []*nats.Msg
		var indexes []int
		for i, err := range errs {
			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				again, indexes = append(again, msgs[i]), append(indexes, i)
			}
		}
		if len(again) == 0 || !sleep(ctx, jetstream.DefaultPubRetryWait) {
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
	errs, answered := make([]error, len(msgs)), make([]bool, len(msgs))
	failure := p.link.do(ctx, r, func(ctx context.Context) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		answers := make(chan answer, len(msgs))
		first, err := p.expect(len(msgs), answers)
		if err != nil {
			return err
		}
		defer p.forget(first, len(msgs))
		for i, msg := range msgs {
			msg.Reply = p.prefix + strconv.FormatUint(first+uint64(i), 10)
			if err := p.link.conn.PublishMsg(msg); err != nil {
				p.answer(first+uint64(i), p.link.explain(err))
			}
		}
		for range msgs {
			select {
			case a := <-answers:
				errs[a.index], answered[a.index] = a.err, true
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	for i := range msgs {
		if !answered[i] {
			errs[i] = failure
		}
	}
	return errs
}

// expect reserves n consecutive numbers for reply subjects, and returns the first.
func (p *publisher) expect(n int, answers chan<- answer) (first uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inbox == nil {
		if p.inbox, err = p.link.conn.Subscribe(p.prefix+"*", p.receive); err != nil {
			return 0, err
		}
	}
	first = p.next
	for i := range n {
		p.waiting[p.next] = waiter{i, answers}
		p.next++
	}
	return first, nil
}

func (p *publisher) forget(first uint64, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range uint64(n) {
		delete(p.waiting, first+i)
	}
}

func (p *publisher) receive(reply *nats.Msg) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(reply.Subject, p.prefix), 10, 64); err == nil {
		p.answer(number, confirmation(reply))
	}
}

// answer passes on the first result for a message. It never blocks, as the channel has room for the whole batch.
func (p *publisher) answer(number uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w, ok := p.waiting[number]; ok {
		delete(p.waiting, number)
		w.answers <- answer{w.index, err}
	}
}

// confirmation returns nil if reply says that a stream has stored the message.
func confirmation(reply *nats.Msg) error {
	if len(reply.Data) == 0 && reply.Header.Get(headerStatus) == statusNoResponders {
		return jetstream.ErrNoStreamResponse
	}
	var ack struct {
		Stream string              `json:"stream"`
		Error  *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil:
		return ack.Error
	case err != nil || ack.Stream == "":
		return fmt.Errorf("%w; does another subscriber answer on the queue's subject?", jetstream.ErrInvalidJSAck)
	}
	return nil
}
