package jetstream

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

type subscription struct {
	broker *Broker
	queue  driver.Queue
	lease  time.Duration
	puller *puller
	stream atomic.Pointer[stream] // as it was last read
	// config is the consumer's when it was last read, so that an operator's settings outlive the consumer.
	config  atomic.Pointer[jetstream.ConsumerConfig]
	auditor auditor

	fetching chan struct{} // lets one Fetch in at a time
	suspect  bool          // whether the last pull failed; only Fetch uses it
	// acking orders extensions and settlements: an extension after a nak would replace its delay.
	acking sync.Mutex
}

// Subscribe implements [driver.Broker].
func (b *Broker) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	s := &subscription{broker: b, queue: c.Queue, lease: c.Lease, fetching: make(chan struct{}, 1)}
	_, err := s.restore(ctx)
	if err != nil {
		return nil, mark(err)
	}
	s.puller, err = newPuller(b.link, s.stream.Load().name, s.Extend)
	if err != nil {
		return nil, mark(err)
	}
	return s, nil
}

// Close hands back the messages that came after the last Fetch.
func (s *subscription) Close() error {
	pulling, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	var settlements []driver.Settlement
	for _, m := range s.puller.close(pulling) {
		settlements = append(settlements, driver.Settlement{Message: m, Action: driver.HandBack})
	}
	if len(settlements) == 0 {
		return nil
	}
	settling, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return s.Settle(settling, settlements)
}

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for empty := 0; ; empty++ {
		current := s.puller.open()
		if current == nil && s.puller.waiting() > 0 {
			return s.take(ctx, limit), nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if current == nil {
			var err error
			if current, err = s.pull(ctx, limit, empty); err != nil {
				return nil, mark(err)
			}
		}
		err := s.puller.await(ctx, current)
		s.suspect = err != nil
		if s.puller.waiting() > 0 {
			return s.take(ctx, limit), nil
		}
		if err != nil {
			return nil, mark(fmt.Errorf("the consumer %s of the stream %s: %w", durable, s.stream.Load().name, err))
		}
	}
}

// pull checks the consumer if that is due, and asks it for messages.
// empty counts the pulls that have just brought none.
func (s *subscription) pull(ctx context.Context, limit, empty int) (*pull, error) {
	if s.suspect {
		sleep(ctx, pullWait) // version 2.9 loses the files of a stream that is made while its namesake is being deleted
		if _, err := s.restore(ctx); err != nil {
			return nil, err
		}
		s.suspect = false
	}
	if err := s.audit(ctx, empty); err != nil {
		return nil, err
	}
	if empty > 0 {
		// The queue is idle, or its next message is too large for a batch. Either way that message's size is unknown.
		limit = 1
	}
	started, err := s.puller.start(limit, s.stream.Load().meanSize, s.config.Load(), s.epoch())
	s.suspect = err != nil
	return started, err
}

// take returns messages that have arrived.
func (s *subscription) take(ctx context.Context, limit int) []*driver.Message {
	msgs := s.puller.take(limit)
	// The server reads acks and pulls apart. It must have renewed a lease that had lapsed before it gets the next
	// pull, or it delivers that message again. If it does not answer in time, that is all that happens.
	wasRenewed := func(m *driver.Message) bool { return m.Receipt.(*receipt).renewed }
	if s.puller.open() == nil && slices.ContainsFunc(msgs, wasRenewed) {
		ctx, cancel := context.WithTimeout(ctx, s.lease/4)
		defer cancel()
		_ = s.tell(ctx, []*nats.Msg{{Subject: msgs[len(msgs)-1].Receipt.(*receipt).reply, Data: []byte(extension)}})
	}
	return msgs
}

// restore reads the stream and the consumer, and creates them if they are missing. A pull from a consumer that
// has been deleted can look like one from an empty queue.
func (s *subscription) restore(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	stream, err := s.broker.openStream(ctx, s.queue)
	if err != nil {
		return nil, err
	}
	s.stream.Store(stream)
	if err := stream.fits(s.queue, true); err != nil {
		return nil, err
	}
	config := s.config.Load()
	if config == nil {
		config = consumerConfig(stream, s.lease)
	}
	consumer, err := s.broker.openConsumer(ctx, stream, config, s.lease)
	if err != nil {
		return nil, err
	}
	s.config.Store(&consumer.Config)
	return consumer, nil
}

var validID = regexp.MustCompile(`^[!-~]{1,100}$`)

func message(m *nats.Msg, meta *nats.MsgMetadata, e epoch) *driver.Message {
	msg := &driver.Message{
		// A stream that is deleted and made again repeats its sequence, but not its timestamps.
		ID:   fmt.Sprintf("%d-%d", meta.Timestamp.UnixNano(), meta.Sequence.Stream),
		Body: m.Data, Header: senderHeader(m.Header),
		Attempt: int(meta.NumDelivered), Timestamp: meta.Timestamp.UTC(),
		Receipt: &receipt{reply: m.Reply, seq: meta.Sequence.Stream, stored: meta.Timestamp, epoch: e},
	}
	if id := m.Header.Get(headerID); validID.MatchString(id) {
		msg.ID = id
	}
	if spent, err := strconv.ParseUint(m.Header.Get(headerAttempts), 10, 30); err == nil {
		msg.Attempt += int(spent)
	}
	if sent, err := time.Parse(time.RFC3339Nano, m.Header.Get(headerSent)); err == nil {
		msg.Timestamp = sent
	}
	return msg
}
