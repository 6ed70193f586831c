package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// Publish checks msg, and sends a copy to each subscriber that takes it. It is for generated code.
func Publish[T any](ctx context.Context, s Sender, t *wire.Topic, m *wire.Message[T], msg T, opts []SendOption) error {
	body, err := m.EncodeForTopic(t, msg)
	if err != nil {
		return fmt.Errorf("publish to %s: %s: %w", t.Name, m.Name, err)
	}
	return PublishRaw(ctx, s, t, body, opts)
}

// PublishRaw publishes body as it is. It is for generated code.
func PublishRaw(ctx context.Context, s Sender, t *wire.Topic, body []byte, opts []SendOption) error {
	p := newPublication(t)
	err := p.add(body)
	if err == nil {
		err = p.send(ctx, s, opts)
	}
	if err != nil {
		return fmt.Errorf("publish to %s: %w", t.Name, err)
	}
	return nil
}

// PublishBatch checks all of msgs, and then publishes them. Its error is a [*BatchError], whose Sent is always 0.
// It is for generated code.
func PublishBatch[T any](
	ctx context.Context, s Sender, t *wire.Topic, m *wire.Message[T], msgs []T, opts []SendOption,
) error {
	p := newPublication(t)
	for i, msg := range msgs {
		body, err := m.EncodeForTopic(t, msg)
		if err == nil {
			err = p.add(body)
		}
		if err != nil {
			return &BatchError{Total: len(msgs), Err: fmt.Errorf("publish to %s: msgs[%d]: %w", t.Name, i, err)}
		}
	}
	if err := p.send(ctx, s, opts); err != nil {
		return &BatchError{Total: len(msgs), Err: fmt.Errorf("publish to %s: %w", t.Name, err)}
	}
	return nil
}

// A publication collects the copies of messages for the subscribers of a topic.
type publication struct {
	topic  *wire.Topic
	copies [][]driver.Outgoing // for each of topic.Subscribers
}

func newPublication(t *wire.Topic) publication {
	return publication{topic: t, copies: make([][]driver.Outgoing, len(t.Subscribers))}
}

// add adds a copy of body for each subscriber that takes it.
func (p publication) add(body []byte) error {
	receivers, err := p.topic.Receivers(body)
	if err != nil {
		return err
	}
	for _, q := range receivers {
		msg, err := newOutgoing(q, body)
		if err != nil {
			return fmt.Errorf("for the queue %s: %w", q.Name, err)
		}
		i := slices.Index(p.topic.Subscribers, q)
		p.copies[i] = append(p.copies[i], msg)
	}
	return nil
}

func (p publication) send(ctx context.Context, s Sender, opts []SendOption) error {
	request := sendRequest{published: true, readKey: (*wire.Queue).ReadKey}
	for i, q := range p.topic.Subscribers {
		request.add(q, p.copies[i])
	}
	_, err := request.send(ctx, s, opts)
	return err
}
