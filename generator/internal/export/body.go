package export

import (
	"slices"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A body describes what a queue or a topic takes for one of its messages.
type body struct {
	discriminator string
	route         *spec.Route
	notEmpty      []neededValue
}

// A neededValue is a field that must not be the empty string under some of a message's tags.
type neededValue struct {
	path spec.Path
	tags []string
}

func queueBodies(q *spec.Queue) []body { return bodiesOf(q, []*spec.Queue{q}) }

func topicBodies(t *spec.Topic) []body { return bodiesOf(t.AsQueue(), t.Subscribers) }

// bodiesOf returns the bodies of entry, which must also suit each of the receivers that takes their tag.
func bodiesOf(entry *spec.Queue, receivers []*spec.Queue) []body {
	var bodies []body
	for _, r := range entry.Routes {
		b := body{discriminator: entry.Discriminator, route: r}
		b.need(r.Message.Key, r.AllTags())
		for _, q := range receivers {
			taken := slices.DeleteFunc(slices.Clone(r.AllTags()), func(tag string) bool { return !q.Takes(tag) })
			b.need(q.OrderBy, taken)
			if q.Consumer != nil && q.Consumer.NewestWins != nil {
				b.need(q.Consumer.NewestWins.By, taken)
			}
		}
		bodies = append(bodies, b)
	}
	return bodies
}

// need notes that the fields must not be empty under the tags. It skips fields whose type has no empty value.
func (b *body) need(paths []spec.Path, tags []string) {
	for _, path := range paths {
		kind := path.Last().Type.Kind
		if len(tags) == 0 || kind != spec.String && kind != spec.Enum && kind != spec.Bytes {
			continue
		}
		isAlwaysNeeded := func(v neededValue) bool {
			return slices.Equal(v.path.Names(), path.Names()) && len(v.tags) == len(b.route.AllTags())
		}
		if !slices.ContainsFunc(b.notEmpty, isAlwaysNeeded) {
			b.notEmpty = append(b.notEmpty, neededValue{path: path, tags: tags})
		}
	}
}
