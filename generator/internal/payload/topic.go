package payload

import (
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Copy is a published message as one subscriber gets it.
type Copy struct{ Queue, Key string }

// CheckForTopic returns the name of the message in body, and a copy for each subscriber that takes it.
// Its error is or wraps a [*wire.Error]. The id is the broker's message id, for the key $id.
func CheckForTopic(t *spec.Topic, body []byte, id string) (message string, copies []Copy, err error) {
	message, _, err = Check(t.AsQueue(), body, id)
	if err != nil {
		return "", nil, err
	}
	for _, q := range t.Subscribers {
		_, identity, err := Check(q, body, id)
		if errors.Is(err, wire.ErrUnknownTag) {
			continue // The topic has the tag, so the subscriber's only has left it out.
		}
		if err != nil {
			return "", nil, fmt.Errorf("for the queue %s: %w", q.Name, err)
		}
		copies = append(copies, Copy{Queue: q.Name, Key: identity.Key})
	}
	return message, copies, nil
}

// WireTopic returns the topic as generated code describes it to the runtime.
func WireTopic(t *spec.Topic) *wire.Topic {
	topic := &wire.Topic{
		Name:           t.Name,
		MaxMessageSize: t.MaxMessageSize,
		Discriminator:  t.Discriminator,
		Tags:           wireTags(t.Routes),
	}
	for _, q := range t.Subscribers {
		topic.Subscribers = append(topic.Subscribers, WireQueue(q))
	}
	return topic
}
