package jetstream

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// A subscription reads one queue through the durable consumer of its stream.
type subscription struct {
	conn       connection
	api        api
	publisher  *publisher
	puller     *puller
	openStream func(context.Context, driver.Queue) (*stream, error)

	queue  driver.Queue
	lease  time.Duration
	stream atomic.Pointer[stream] // as it was last read
	// config is the consumer's configuration as it was last read. If the consumer is recreated, it gets this
	// configuration, so that an operator's settings are kept.
	config atomic.Pointer[jetstream.ConsumerConfig]

	// fetchLock lets one Fetch run at a time, and guards the two fields below it. It is a channel so that the wait for
	// it can end with a context.
	fetchLock  chan struct{}
	pullFailed bool // whether the last pull failed
	audits     auditState

	// ackMu orders extensions and settlements, because an extension after a nak would replace the nak's delay.
	ackMu sync.Mutex
}

// Subscribe implements [driver.Broker]. It creates the queue's stream and consumer if they are missing, and
// refuses ones whose settings could lose or stall a message.
func (b *Broker) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	s := &subscription{
		conn:       b.conn,
		api:        b.api,
		publisher:  b.publisher,
		openStream: b.openStream,
		queue:      c.Queue,
		lease:      c.Lease,
		fetchLock:  make(chan struct{}, 1),
	}
	_, err := s.ensureConsumer(ctx)
	if err != nil {
		return nil, mark(err)
	}
	s.puller, err = newPuller(b.conn, s.stream.Load().name, s.Extend)
	if err != nil {
		return nil, mark(err)
	}
	return s, nil
}

// Close implements [driver.Subscription]. It hands back the messages that arrived after the last Fetch.
func (s *subscription) Close() error {
	pullCtx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	var settlements []driver.Settlement
	for _, m := range s.puller.close(pullCtx) {
		settlements = append(settlements, driver.Settlement{Message: m, Action: driver.HandBack})
	}

	settleCtx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return s.Settle(settleCtx, settlements)
}

// Fetch implements [driver.Subscription]. It sends one pull after another until a message arrives.
func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	if !s.lockFetch(ctx) {
		return nil, ctx.Err()
	}
	defer func() { <-s.fetchLock }()

	for emptyPulls := 0; ; emptyPulls++ {
		current := s.puller.inFlight()
		if current == nil && s.puller.buffered() > 0 {
			return s.take(ctx, limit), nil
		}
		// Even if ctx has ended before this call, wait once for a pull that an earlier call has left in flight.
		if ctx.Err() != nil && (current == nil || emptyPulls > 0) {
			return nil, ctx.Err()
		}
		isOwnPull := current == nil
		if isOwnPull {
			started, err := s.startPull(ctx, limit, emptyPulls)
			if err != nil {
				return nil, mark(err)
			}
			current = started
		}

		err := s.puller.await(ctx, current)
		// An earlier call's pull is not followed up. On a slow link, each call would leave one, and no audit would run.
		if err == nil && isOwnPull && limit > driver.MaxBatchCount {
			err = s.fill(ctx, current, limit)
		}
		s.pullFailed = err != nil
		if s.puller.buffered() > 0 {
			return s.take(ctx, limit), nil
		}
		if err != nil {
			return nil, s.consumerError(err)
		}
	}
}

// fill follows a pull with others, for as long as the stream has messages ready and the batch has room for them.
func (s *subscription) fill(ctx context.Context, last *pull, limit int) error {
	for ctx.Err() == nil && last.epoch == s.epoch() {
		rest, ok := s.puller.shortfall(last, limit)
		if !ok {
			break
		}
		rest.meanSize = s.stream.Load().meanSize
		next, err := s.puller.start(rest, s.config.Load(), last.epoch)
		if err != nil {
			return err
		}
		if err := s.puller.await(ctx, next); err != nil {
			return err
		}
		last = next
	}
	return nil
}

// lockFetch takes fetchLock, and reports false if ctx ends first. It takes a lock that is free even if ctx has
// ended, because a queue that pauses makes such a call to get the messages in the buffer.
func (s *subscription) lockFetch(ctx context.Context) bool {
	select {
	case s.fetchLock <- struct{}{}:
		return true
	default:
	}
	select {
	case s.fetchLock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// startPull checks the consumer if that is due, and asks it for messages.
// emptyPulls counts the pulls in a row that have brought no message.
func (s *subscription) startPull(ctx context.Context, limit, emptyPulls int) (*pull, error) {
	if s.pullFailed {
		// The stream may be being deleted. Version 2.9 loses the files of a stream that is recreated during that.
		wait.Sleep(ctx, pullWait)
		if _, err := s.ensureConsumer(ctx); err != nil {
			return nil, err
		}
		s.pullFailed = false
	}
	if err := s.auditIfDue(ctx, emptyPulls); err != nil {
		return nil, err
	}

	if emptyPulls > 0 {
		// The queue is idle, or its next message is too large for a batch. Either way that message's size is unknown.
		limit = 1
	}
	wanted := demand{count: limit, bytes: driver.MaxBulkBytes, meanSize: s.stream.Load().meanSize}
	started, err := s.puller.start(wanted, s.config.Load(), s.epoch())
	s.pullFailed = err != nil
	return started, err
}

// take returns at most limit of the messages that have arrived.
func (s *subscription) take(ctx context.Context, limit int) []*driver.Message {
	msgs := s.puller.take(limit)

	// The server reads ack messages and pulls separately. If the next pull overtook the renewal of an expired lease,
	// the server would deliver that message again. So wait for one round trip. If it fails, the only harm is that
	// extra delivery.
	if s.puller.inFlight() == nil && slices.ContainsFunc(msgs, wasRenewed) {
		ctx, cancel := context.WithTimeout(ctx, s.lease/4)
		defer cancel()
		last := receiptOf(msgs[len(msgs)-1])
		_ = s.sendAcks(ctx, []*nats.Msg{{Subject: last.reply, Data: []byte(extendBody)}})
	}
	return msgs
}

// ensureConsumer reads and checks the stream and the consumer, and creates them if they are missing. Each audit calls
// it too, because a pull from a deleted consumer can look like a pull from an empty queue.
func (s *subscription) ensureConsumer(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	stream, err := s.openStream(ctx, s.queue)
	if err != nil {
		return nil, err
	}
	s.stream.Store(stream)
	if err := stream.checkSettings(s.queue, true); err != nil {
		return nil, err
	}

	config := s.config.Load()
	if config == nil {
		config = newConsumerConfig(stream, s.lease)
	}
	consumer, err := s.api.findOrCreateConsumer(ctx, stream.name, config)
	if err != nil {
		return nil, fmt.Errorf("the consumer %s of the stream %s: %w", consumerName, stream.name, err)
	}
	info := consumer.CachedInfo()
	if err := checkConsumerSettings(&info.Config, stream, s.lease); err != nil {
		return nil, err
	}
	s.config.Store(&info.Config)
	return info, nil
}

// consumerError adds the names of the consumer and the stream to err, and marks it for the runtime.
func (s *subscription) consumerError(err error) error {
	return mark(fmt.Errorf("the consumer %s of the stream %s: %w", consumerName, s.stream.Load().name, err))
}
