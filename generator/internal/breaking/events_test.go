package breaking_test

import (
	"strings"
	"testing"
)

const withTopic = `
version: 1
messages:
  A: {key: [id], fields: {id: int64}}
  B: {key: [id], fields: {id: int64}}
  C: {key: [id], fields: {id: int64}}
queues:
  direct: {discriminator: type, messages: {a: A}}
  all: {topic: orders, consumer: {effect: external}}
  some: {topic: orders, only: [a, b]}
topics:
  orders: {discriminator: type, messages: {a: A, b: B, c: C}}
  other: {discriminator: type, messages: {a: A, b: B, unused: C}}
`

func TestSubscribers(t *testing.T) {
	const some = "  some: {topic: orders, only: [a, b]}\n"
	checkChanges(t, withTopic, []change{
		{some, some + "  next: {topic: orders}\n", "subscriber-added:next", `warning: the queue "next" is a new`},
		{some, some + "  next: {topic: orders}\n", "subscriber-added:next", "once the publishers are deployed"},
		{some, some + "  next: {topic: orders, order_by: [id]}\n", "order-added:orders subscriber-added:next", "bare"},
		{"topics:\n", "  next: {topic: fresh, order_by: [id]}\ntopics:\n  fresh: {message: A}\n", "", ""},
		{some, "", "subscriber-removed:some", `error: the subscriber "some"`},
		{
			"some: {", "renamed: {",
			"key-changed:some/a key-changed:some/b subscriber-added:renamed subscriber-removed:some",
			"keep the key, or",
		},
		{"topic: orders, only: [a, b]", "discriminator: type, messages: {a: A, b: B}", "subscriber-removed:some", ""},
		{"topic: orders, only", "topic: other, only", "subscriber-added:some subscriber-removed:some", ""},
		{
			"direct: {discriminator: type, messages: {a: A}}", "direct: {topic: orders, only: [a]}",
			"go-source-changed:DirectProducer subscriber-added:direct", "reaches no other subscriber",
		},
	})
}

func TestTopics(t *testing.T) {
	checkChanges(t, withTopic, []change{
		{"[a, b]", "[b, a]", "", ""},
		{"[a, b]", "[a]", "old-messages-refused:some/b", "no longer takes"},
		{", only: [a, b]", "", "new-messages-refused:some/c", "deploy every consumer first"},
		{"{topic: orders, consumer", "{topic: orders, only: [a, b, c], consumer", "", ""},
		{
			"b: B, c: C", "b: B",
			"go-source-changed:AllHandler.HandleC go-source-changed:OrdersPublisher.PublishC " +
				"old-messages-refused:all/c",
			"",
		},
		{"c: C", "d: C", "key-changed:all/c new-messages-refused:all/d old-messages-refused:all/c", "'all/c:{id}'"},
		{"unused: C", "spare: C", "old-messages-refused:other/unused", "raw body"},
		{"orders: {", "orders: {max_message_size: 500, ", "old-messages-refused:orders.max_message_size", ""},
		{"B: {key: [id], fields: {", "B: {key: [id], fields: {n: bool, ", "old-messages-refused:B.n", ""},
		{"B: {key: [id]", "B: {key: [id], key_format: '{$queue}/b:{id}'", "", ""},
		{
			"B: {key: [id]", "B: {key: [id], key_format: '{$queue}:b:{id}'",
			"key-changed:all/b key-changed:some/b", "`key_format: '{$queue}/b:{id}'`",
		},
	})
}

func TestRenamingATopicChangesOnlyGoNames(t *testing.T) {
	found := compare(load(t, withTopic), load(t, strings.ReplaceAll(withTopic, "orders", "sales")))
	if len(found) != 1 || found[0].ID != "go-source-changed:OrdersPublisher" {
		t.Error(found)
	}
}

const withOrder = `
version: 1
messages:
  A:
    key: [id]
    fields: {id: string, n: int32, m: int32, v: int32, at: timestamp, name: string, sku: {type: string, min_length: 1}}
queues:
  plain: {message: A, consumer: {effect: transactional}}
  ordered: {message: A, order_by: [n, id], consumer: {effect: external}}
  newest: {message: A, consumer: {effect: transactional, newest_wins: {by: [m, id], version: v}}}
`

func TestOrder(t *testing.T) {
	checkChanges(t, withOrder, []change{
		{"plain: {", "plain: {order_by: [id], ", "order-added:plain", "deploy every consumer first"},
		{"plain: {", "plain: {order_by: [id], ", "order-added:plain", "and run `qgenctl order release`"},
		{"order_by: [n, id], ", "", "order-removed:ordered", "deploy every producer first"},
		{"[n, id]", "[id, n]", "order-changed:ordered", "goes from n, id to id, n"},
		{"n: int32", "n: int64", "go-source-changed:A.N new-messages-refused:A.n", ""},
		{
			"n: int32", "n: decimal",
			"go-source-changed:A.N new-messages-refused:A.n old-messages-refused:A.n order-changed:ordered",
			"has n, which",
		},
		{"external", "external, after_dead_letter: block", "", ""},
		{"external", "external, after_dead_letter: continue", "order-changed:ordered.after_dead_letter", ""},
		{
			"ordered: {", "next: {go_name: Ordered, ",
			"key-changed:ordered old-messages-refused:ordered order-changed:ordered", "no order between",
		},
	})
}

func TestNewestWins(t *testing.T) {
	gains := func(by string) string { return "transactional, newest_wins: {by: [" + by + "], version: at}}" }
	checkChanges(t, withOrder, []change{
		{"transactional}", gains("id, sku, n"), "marks-start-empty:plain", "warning: "},
		{"transactional}", gains("name"), "marks-start-empty:plain old-messages-refused:plain.newest_wins.name", ""},
		{", newest_wins: {by: [m, id], version: v}", "", "marks-lost:newest", ""},
		{"[m, id]", "[id, m]", "marks-changed:newest.by", "delete the rows of qgen_marks whose queue is newest"},
		{"version: v", "version: n", "marks-changed:newest.version", "acked as stale"},
		{"v: int32", "v: int64", "go-source-changed:A.V new-messages-refused:A.v", ""},
		{
			"v: int32", "v: timestamp",
			"go-source-changed:A.V marks-changed:newest.version new-messages-refused:A.v old-messages-refused:A.v", "",
		},
		{
			"newest: {", "next: {go_name: Newest, ",
			"key-changed:newest marks-lost:newest old-messages-refused:newest", "its successor",
		},
	})
}
