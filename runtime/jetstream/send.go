package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Send implements [driver.Sender].
func (b *Broker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	s, err := b.stream(ctx, q)
	if err != nil {
		return err
	}
	msgs := make([]*nats.Msg, len(batch))
	for i, m := range batch {
		msgs[i] = &nats.Msg{Subject: s.subject, Data: m.Body, Header: natsHeader(m.Header)}
		if m.ID != "" {
			msgs[i].Header.Set(headerID, m.ID)
		}
		if m.Delay <= 0 {
			continue
		}
		if !s.schedules || q.Retention > 0 && m.Delay+time.Second >= q.Retention {
			return fmt.Errorf("jetstream: the stream %s cannot hold a message for runtime.Delay(%v): that takes a stream made on NATS 2.12 or later, "+
				"and a delay shorter than the retention; send it in a transaction, and it waits in the outbox", s.name, m.Delay)
		}
		at := time.Now().Add(m.Delay + time.Second - 1).UTC() // the format drops the fraction
		msgs[i].Subject = s.later() + rand.Text()
		msgs[i].Header.Set("Nats-Schedule", "@at "+at.Format(time.RFC3339))
		msgs[i].Header.Set("Nats-Schedule-Target", s.subject)
	}
	return b.publish(ctx, q, msgs)
}

// publish returns nil once the stream has confirmed each message.
func (b *Broker) publish(ctx context.Context, q driver.Queue, msgs []*nats.Msg) (err error) {
	defer func() {
		switch {
		case errors.Is(err, nats.ErrReconnectBufExceeded):
			err = fmt.Errorf("%w: %w", errOutOfReach, err)
		case errors.Is(err, jetstream.ErrNoStreamResponse):
			b.streams.Delete(q) // it may have been deleted
			fallthrough
		case err != nil:
			err = fmt.Errorf("jetstream: %w", err)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	acks := make([]jetstream.PubAckFuture, len(msgs))
	for i, msg := range msgs {
		if acks[i], err = b.js.PublishMsgAsync(msg, jetstream.WithStallWait(requestTimeout)); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
