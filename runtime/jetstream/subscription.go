package jetstream

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// pullWait is the length of one pull. A pull is never abandoned, as the server might be delivering
// to it, so this is also how long a shutdown can wait for it.
const pullWait = time.Second

type subscription struct {
	*Broker
	driver.Consumer
	puller  jetstream.Consumer
	stream  *stream
	suspect atomic.Bool  // whether the last pull failed
	created atomic.Int64 // when the stream was
	// config is the consumer's at the last look, so that an operator's settings outlive it.
	config  atomic.Pointer[jetstream.ConsumerConfig]
	auditor auditor
	// acking orders extensions and settlements: an extension after a nak would replace its delay.
	acking sync.Mutex
}

// Subscribe implements [driver.Broker].
func (b *Broker) Subscribe(ctx context.Context, c driver.Consumer) (_ driver.Subscription, err error) {
	s := &subscription{Broker: b, Consumer: c}
	if s.stream, err = b.stream(ctx, c.Queue); err != nil {
		return nil, err
	}
	s.created.Store(s.stream.created)
	if s.puller, err = b.consumer(ctx, s.stream, consumerConfig(s.stream, c.Lease), c.Lease); err != nil {
		return nil, err
	}
	s.config.Store(&s.puller.CachedInfo().Config)
	return s, nil
}

func (s *subscription) Close() error { return nil }

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	if s.suspect.Load() {
		select { // version 2.9 loses the files of a stream that is made while its namesake is being deleted
		case <-time.After(pullWait):
		case <-ctx.Done():
		}
		if _, err := s.restore(ctx); err != nil {
			return nil, err
		}
		s.suspect.Store(false)
	}
	for empty := 0; ctx.Err() == nil; empty++ {
		if err := s.audit(ctx, empty); err != nil {
			return nil, err
		}
		epoch := s.epoch()
		msgs, err := collect(s.puller.FetchNoWait(limit))
		if len(msgs) == 0 && err == nil {
			// A waiting pull lasts until its batch is full, so this one asks for a single message.
			msgs, err = collect(s.puller.Fetch(1, jetstream.FetchMaxWait(pullWait)))
		}
		for _, m := range msgs {
			m.Receipt.(*receipt).epoch = epoch
		}
		if len(msgs) > 0 {
			return msgs, nil
		}
		if err != nil {
			s.suspect.Store(true)
			return nil, fmt.Errorf("jetstream: %w", err)
		}
	}
	return nil, ctx.Err()
}

// restore creates the stream and the consumer again if they have gone. A pull from a consumer that
// has been deleted can look like one from an empty queue.
func (s *subscription) restore(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	if !s.conn.IsConnected() {
		return nil, errOutOfReach
	}
	s.streams.Delete(s.Queue)
	stream, err := s.Broker.stream(ctx, s.Queue)
	if err != nil {
		return nil, err
	}
	s.created.Store(stream.created)
	consumer, err := s.consumer(ctx, stream, s.config.Load(), s.Lease)
	if err != nil {
		return nil, err
	}
	s.config.Store(&consumer.CachedInfo().Config)
	return consumer.CachedInfo(), nil
}

func collect(batch jetstream.MessageBatch, err error) (msgs []*driver.Message, _ error) {
	if err != nil {
		return nil, err
	}
	for m := range batch.Messages() {
		meta, err := m.Metadata()
		if err != nil {
			return msgs, err
		}
		msgs = append(msgs, message(m, meta))
	}
	return msgs, batch.Error()
}

var validID = regexp.MustCompile(`^[!-~]{1,100}$`)

func message(m jetstream.Msg, meta *jetstream.MsgMetadata) *driver.Message {
	msg := &driver.Message{
		// A stream that is deleted and made again repeats its sequence, but not its timestamps.
		ID:   fmt.Sprintf("%d-%d", meta.Timestamp.UnixNano(), meta.Sequence.Stream),
		Body: m.Data(), Header: senderHeader(m.Headers()),
		Attempt: int(meta.NumDelivered), Timestamp: meta.Timestamp.UTC(),
		Receipt: &receipt{reply: m.Reply(), seq: meta.Sequence.Stream, stored: meta.Timestamp},
	}
	if id := m.Headers().Get(headerID); validID.MatchString(id) {
		msg.ID = id
	}
	if spent, err := strconv.ParseUint(m.Headers().Get(headerAttempts), 10, 16); err == nil {
		msg.Attempt += int(spent)
	}
	if sent, err := time.Parse(time.RFC3339Nano, m.Headers().Get(headerSent)); err == nil {
		msg.Timestamp = sent
	}
	return msg
}
