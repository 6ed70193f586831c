package wire_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/wire"
)

// taggedTopic returns a topic on which a sample has the tag a. Its subscribers are all, which takes the
// tags a and b, and some, which takes only b. None takes c.
func taggedTopic() *wire.Topic {
	subscriber := func(name string, tags map[string][]string) *wire.Queue {
		return &wire.Queue{Name: name, MaxMessageSize: 100, Discriminator: "type", Tags: tags}
	}
	return &wire.Topic{
		Name:           "t",
		MaxMessageSize: 100,
		Discriminator:  "type",
		Tags:           map[string][]string{"Sample": {"a"}, "Other": {"b", "c"}},
		Subscribers: []*wire.Queue{
			subscriber("all", map[string][]string{"Sample": {"a"}, "Other": {"b"}}),
			subscriber("some", map[string][]string{"Other": {"b"}}),
		},
	}
}

// receivers returns the names of the subscribers that get body.
func receivers(topic *wire.Topic, body string) (string, error) {
	queues, err := topic.Receivers([]byte(body))
	var names []string
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return strings.Join(names, " "), err
}

func TestABodyGoesToTheSubscribersOfItsTag(t *testing.T) {
	for body, want := range map[string]string{
		`{"type":"a"}`:                     "all",
		`{"type":"b"}`:                     "all some",
		`{"next":{"type":"a"},"type":"b"}`: "all some",
		`{"type":"\u0062"}`:                "all some",
		`{"type":"c"}`:                     "",
	} {
		if got, err := receivers(taggedTopic(), body); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", body, got, err, want)
		}
	}
}

// A body that would reach nobody by mistake must be an error.
func TestABodyWithoutAReadableTagIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		`{"type":"d"}`:            `type: unknown tag "d"`,
		`{"type":""}`:             `type: unknown tag ""`,
		`{"Type":"a"}`:            "type: is required",
		`{"type":1}`:              "type: must be a string",
		`{"type":"a","type":"c"}`: `"type"`,
		`["a"]`:                   "must be an object",
		`{"type":"a"`:             "JSON",
		`{"type":"c"}` + strings.Repeat(" ", 100): "100 bytes",
	} {
		got, err := receivers(taggedTopic(), body)
		if got != "" || !errors.Is(err, wire.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", body, got, err, want)
		}
	}
}

func TestOnlyTheSubscribersOfATagLimitItsSize(t *testing.T) {
	topic := taggedTopic()
	topic.Subscribers[1].MaxMessageSize = 5
	if got, err := receivers(topic, `{"type":"a"}`); got != "all" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := receivers(topic, `{"type":"b"}`); got != "" || !errors.Is(err, wire.ErrInvalid) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestATopicWithoutTagsChecksOnlyTheSize(t *testing.T) {
	topic := &wire.Topic{Name: "t", MaxMessageSize: 8, Subscribers: []*wire.Queue{queue, orderedBy("id:int")}}
	if got, err := receivers(topic, "not JSON"); got != "q q" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := receivers(topic, `{"id":10}`); got != "" || !errors.Is(err, wire.ErrInvalid) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEncodeForTopic(t *testing.T) {
	topic := taggedTopic()
	m := message("id", "")
	valid := sample{ID: 1, Name: new("")}
	if body, err := m.EncodeForTopic(topic, valid); string(body) != `{"type":"a","id":1,"name":""}` || err != nil {
		t.Errorf("got %s, %v", body, err)
	}
	for want, v := range map[string]sample{
		"count: must be at least 0": {Count: new(int32(-1))},
		"100 bytes":                 {Name: new(strings.Repeat("x", 100))},
	} {
		if body, err := m.EncodeForTopic(topic, v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %s, %v; want %q", body, err, want)
		}
	}

	// An empty entity counts only for a subscriber that takes the message.
	byName := newestWins("name:string", "id").NewestWins
	topic.Subscribers[1].NewestWins = byName
	if _, err := m.EncodeForTopic(topic, valid); err != nil {
		t.Error(err)
	}
	topic.Subscribers[0].NewestWins = byName
	if body, err := m.EncodeForTopic(topic, valid); !errors.Is(err, wire.ErrInvalid) {
		t.Errorf("got %s, %v", body, err)
	}
}
