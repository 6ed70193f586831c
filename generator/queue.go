package generator

import (
	"cmp"
	"slices"

	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Queue is a queue of a spec, for a program that has no generated code.
type Queue struct{ queue *spec.Queue }

// LoadQueue returns a queue of a spec, or nil and what is wrong with the spec. The name may be left
// empty if the spec has only one queue.
func LoadQueue(specFile, name string) (*Queue, Report, error) {
	q, report, err := loadQueue(specFile, name)
	if q == nil {
		return nil, report, err
	}
	return &Queue{q}, report, nil
}

// QueueNames returns the names of a spec's queues, or nil and what is wrong with the spec.
func QueueNames(specFile string) (names []string, _ Report, _ error) {
	s, report, err := load(specFile)
	if s == nil {
		return nil, report, err
	}
	return queueNames(s.Queues), report, nil
}

// Wire returns the queue as the runtime sees it.
func (q *Queue) Wire() *wire.Queue { return payload.WireQueue(q.queue) }

// Topic returns the name of the topic that the queue subscribes to, or "". Only that topic may send to it.
func (q *Queue) Topic() string {
	if q.queue.Topic == nil {
		return ""
	}
	return q.queue.Topic.Name
}

// Keys makes the keys of one message on a queue.
type Keys struct{ keys *payload.Keys }

// Fields returns the names of the key's fields, in its order.
func (k Keys) Fields() []string { return slices.Clone(k.keys.Names) }

// Make returns the key for the values of its fields, given as text in the key's order.
func (k Keys) Make(values []string) (string, error) { return k.keys.Make(values) }

// Split returns the values in a key that another program has made. That program must have put the
// values into the key's layout without escaping them.
func (k Keys) Split(key string) ([]string, error) { return k.keys.Split(key) }

// Keys returns the keys of the message with the given tag. The tag may be left empty if the queue has
// at most one tag.
func (q *Queue) Keys(tag string) (Keys, error) {
	var tags []string
	for _, r := range q.queue.Routes {
		tags = append(tags, r.AllTags()...)
	}
	if len(tags) == 1 {
		tag = cmp.Or(tag, tags[0])
	}

	for _, r := range q.queue.Routes {
		if slices.Contains(r.AllTags(), tag) {
			return Keys{payload.NewKeys(q.queue, r.Message, tag)}, nil
		}
	}
	if q.queue.Discriminator == "" {
		return Keys{}, usagef("the queue %s has no tags", q.queue.Name)
	}
	return Keys{}, usagef("name one of the tags of the queue %s with --tag: %q", q.queue.Name, tags)
}
