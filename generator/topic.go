package generator

import (
	"io"

	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Topic is a topic of a spec, for a program that has no generated code.
type Topic struct{ topic *spec.Topic }

// LoadTopic returns a topic of a spec, or nil and what is wrong with the spec.
func LoadTopic(specFile, name string) (*Topic, Report, error) {
	t, report, err := loadTopic(specFile, name)
	if t == nil {
		return nil, report, err
	}
	return &Topic{t}, report, nil
}

// Wire returns the topic as the runtime sees it, with its subscribers.
func (t *Topic) Wire() *wire.Topic { return payload.WireTopic(t.topic) }

// Bodies returns the messages in a file, if each is valid for the topic and for the subscribers that take it.
// The file has the form that [Queue.Bodies] reads.
func (t *Topic) Bodies(file string, r io.Reader) (bodies [][]byte, _ Report, _ error) {
	return readBodies(file, r, func(body []byte) error {
		_, _, err := payload.CheckForTopic(t.topic, body, payload.PlaceholderID)
		return err
	})
}
