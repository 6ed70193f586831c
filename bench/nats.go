package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
)

// A stream is the stream of one step on the NATS server. The system that is measured creates it.
type stream struct {
	url   string
	queue string // the name from which qgen derives those of the stream and of its subject
	js    jetstream.JetStream
}

func connectStream(url, queue string) (*stream, error) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	return &stream{url: url, queue: queue, js: js}, err
}

func (s *stream) name() string    { return "qgen-" + s.queue }
func (s *stream) subject() string { return "qgen." + s.queue }

// count returns the number of messages. A work-queue stream removes a message when it is acked.
func (s *stream) count(ctx context.Context) (int, error) {
	found, err := s.js.Stream(ctx, s.name())
	if err != nil {
		return 0, err
	}
	return int(found.CachedInfo().State.Msgs), nil
}

func (s *stream) hasMessages(ctx context.Context) (bool, error) {
	n, err := s.count(ctx)
	return n > 0, err
}

// drop deletes the stream, and closes the connection.
func (s *stream) drop() error {
	defer s.js.Conn().Close()
	err := s.js.DeleteStream(context.Background(), s.name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// natsConsumer is a consumer as one would write it with nats.go alone. It has as many workers as qgen, and the same
// kind of stream. It acks a message after its commit, and does not wait for the server to confirm that.
type natsConsumer struct {
	whole bool // whether a worker writes a whole batch at once, or else has a transaction for each message

	stream   *stream
	consumer jetstream.Consumer
	pool     *pgxpool.Pool
}

func (n natsConsumer) open(ctx context.Context, db *database) (system, error) {
	n.stream = db.stream
	created, err := n.stream.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:      n.stream.name(),
		Subjects:  []string{n.stream.subject()},
		Retention: jetstream.WorkQueuePolicy,
		Storage:   jetstream.FileStorage,
	})
	if err != nil {
		return nil, err
	}
	n.consumer, err = created.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       "payments",
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       time.Minute,
		MaxAckPending: -1,
	})
	if err != nil {
		return nil, err
	}
	n.pool, err = openPool(ctx, db.dsn)
	return n, err
}

func (n natsConsumer) send(ctx context.Context, batch []payments.Payment) error {
	for _, p := range batch {
		body, err := json.Marshal(p)
		if err != nil {
			return err
		}
		// A publish that fails later is noticed when the stored messages are counted.
		if _, err := n.stream.js.PublishAsync(n.stream.subject(), body); err != nil {
			return err
		}
	}
	select {
	case <-n.stream.js.PublishAsyncComplete():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n natsConsumer) consume(ctx context.Context, handled func(payments.Payment)) error {
	size := 1
	if n.whole {
		size = largeBatch
	}
	group, ctx := errgroup.WithContext(ctx)
	arrived := make(chan jetstream.Msg, largeBatch)
	subscription, err := n.consumer.Consume(func(msg jetstream.Msg) {
		select {
		case arrived <- msg:
		case <-ctx.Done():
		}
	}, jetstream.PullMaxMessages(largeBatch))
	if err != nil {
		return err
	}
	defer subscription.Stop()

	for range workers {
		group.Go(func() error {
			for msgs := range batchesOf(ctx, arrived, size) {
				if err := n.handle(context.WithoutCancel(ctx), msgs, handled); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (n natsConsumer) handle(ctx context.Context, msgs []jetstream.Msg, handled func(payments.Payment)) (err error) {
	batch := make([]payments.Payment, len(msgs))
	for i, msg := range msgs {
		if err := json.Unmarshal(msg.Data(), &batch[i]); err != nil {
			return err
		}
		handled(batch[i])
	}

	if n.whole {
		err = claimAndChargeArrays(pgxExecer(ctx, n.pool), batch)
	} else {
		err = chargeAlone(ctx, n.pool, batch[0])
	}
	if err != nil {
		return err
	}

	for _, msg := range msgs {
		if err := msg.Ack(); err != nil {
			return err
		}
	}
	return nil
}

func (n natsConsumer) stored(ctx context.Context, _ *database) (int, error) {
	return n.stream.count(ctx)
}

func (n natsConsumer) pending(ctx context.Context, _ *database) (bool, error) {
	return n.stream.hasMessages(ctx)
}

func (n natsConsumer) close() { n.pool.Close() }
