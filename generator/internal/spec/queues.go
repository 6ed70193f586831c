package spec

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/internal/dlq"
	"github.com/qgen-go/qgen/internal/duration"
)

// The default and the largest max_message_size, in bytes. The tag of queueDoc.MaxMessageSize has the
// same numbers.
const (
	DefaultMaxMessageSize = 127_000
	LargestMaxMessageSize = 8_000_000
)

// A brokerQueue is a queue or a dead letter queue. On a broker, the two share one set of names.
type brokerQueue struct {
	pos  Pos
	what string
}

func (l *loader) buildQueues(docs table[queueDoc], defaults *settingsDoc) []*Queue {
	l.checkSettings(defaults)
	onBroker := map[string]brokerQueue{}
	for _, entry := range docs {
		onBroker[entry.name] = brokerQueue{pos: entry.namePos, what: "queue " + quote(entry.name)}
	}

	var queues []*Queue
	for _, entry := range docs {
		q := l.buildQueue(entry, defaults)
		if q.Consumer != nil {
			l.setDeadLetterQueue(q, entry.value.Consumer, onBroker)
		}
		queues = append(queues, q)
	}
	return queues
}

func (l *loader) buildQueue(entry tableEntry[queueDoc], defaults *settingsDoc) *Queue {
	doc := &entry.value
	l.checkQueueName(entry.namePos, entry.name, maxQueueName)
	l.checkPeriod(&doc.source, "retention", &doc.Retention, time.Minute, 14*duration.Day)

	q := &Queue{
		Decl:           newDecl(entry.namePos, entry.name, &doc.declDoc),
		Retention:      cflimits.DefaultRetention,
		MaxMessageSize: DefaultMaxMessageSize,
		Discriminator:  doc.Discriminator,
	}
	overridePeriod(&q.Retention, doc.Retention)
	override(&q.MaxMessageSize, doc.MaxMessageSize)
	if entry.bound {
		l.setRoutes(q, doc)
	}
	if doc.Consumer != nil {
		q.Consumer = l.buildConsumer(q, doc.Consumer, defaults)
	}
	return q
}

// setDeadLetterQueue makes sure that the dead letter queue of q has a name of its own, and adds that
// name to onBroker.
func (l *loader) setDeadLetterQueue(q *Queue, doc *consumerDoc, onBroker map[string]brokerQueue) {
	name := dlq.DefaultName(q.Name)
	at := q.Pos
	if doc.has("dead_letter_queue") {
		name = doc.DeadLetterQueue
		at = doc.pos("dead_letter_queue")
		l.checkQueueName(at, name, MaxBrokerQueueName)
		q.Consumer.DeadLetterQueue = name
	}
	if other, taken := onBroker[name]; taken {
		l.errorf(at, "the dead letter queue of %s would be called %s, like the %s at line %d; "+
			"set dead_letter_queue to a name of its own", quote(q.Name), quote(name), other.what, other.pos.Line)
	}
	onBroker[name] = brokerQueue{pos: at, what: "dead letter queue of " + quote(q.Name)}
}

func (l *loader) setRoutes(q *Queue, doc *queueDoc) {
	switch {
	case doc.has("message") == doc.has("messages"):
		l.errorf(q.Pos, "the queue %s needs either one message, or a discriminator and messages by tag", quote(q.Name))
	case doc.has("message") && doc.has("discriminator"):
		l.errorf(doc.pos("discriminator"),
			"a discriminator needs tags; write `messages: {some-tag: %s}` in place of message", doc.Message)
	case doc.has("message"):
		if m := l.lookUpMessage(doc.pos("message"), doc.Message); m != nil {
			q.Routes = []*Route{{Pos: doc.pos("message"), Message: m}}
		}
	case doc.Discriminator == "":
		l.errorf(doc.pos("messages"), "a queue with messages needs a discriminator: "+
			"the member of the body that holds the tag, such as `discriminator: type`")
	case doc.Messages != nil && len(doc.Messages) == 0:
		l.errorf(doc.pos("messages"), "the queue %s needs a message, as in `messages: {created: OrderCreated}`",
			quote(q.Name))
	default:
		l.setTaggedRoutes(q, doc.Messages)
	}
}

// lookUpMessage returns the message with a name, or nil after a finding.
func (l *loader) lookUpMessage(at Pos, name string) *Message {
	m := l.messages[name]
	if m == nil {
		hint := l.suggest(name, l.messageNames, "declare it under messages, with a key")
		l.errorf(at, "unknown message %s; %s", quote(name), hint)
	}
	return m
}

// setTaggedRoutes gives q one route for each message, with all the tags of that message.
func (l *loader) setTaggedRoutes(q *Queue, messagesByTag table[string]) {
	routes := map[*Message]*Route{}
	for _, entry := range messagesByTag {
		if entry.name == "" {
			l.errorf(entry.namePos, "a tag cannot be empty; name it")
		}
		if !entry.bound {
			continue
		}
		m := l.lookUpMessage(entry.valuePos, entry.value)
		if m == nil {
			continue
		}
		if routes[m] == nil {
			routes[m] = &Route{Pos: entry.namePos, Message: m}
			q.Routes = append(q.Routes, routes[m])
		}
		routes[m].Tags = append(routes[m].Tags, entry.name)
	}
	for _, r := range q.Routes {
		l.checkDiscriminator(q, r)
	}
}

// checkDiscriminator makes sure that a message can carry each of its tags.
func (l *loader) checkDiscriminator(q *Queue, r *Route) {
	m := r.Message
	i := slices.IndexFunc(m.Fields, func(f *Field) bool { return f.Name == q.Discriminator })
	if i < 0 {
		if len(r.Tags) > 1 {
			l.errorf(r.Pos,
				"the message %s has several tags, so it must say which it is; add the field `%s: string` to it",
				quote(m.Name), q.Discriminator)
		}
		return
	}

	f := m.Fields[i]
	if f.Type == nil {
		return // The field's type has been reported.
	}
	if f.Optional || f.Type.Kind != String && f.Type.Kind != Enum {
		l.errorf(f.Pos, "the field %s is the discriminator of the queue %s; make it a required string or enum",
			quote(f.Name), quote(q.Name))
		return
	}
	for _, tag := range r.Tags {
		if !f.Accepts(tag) {
			l.errorf(r.Pos, "the tag %s is not a valid value of the field %s at line %d; change one of them",
				quote(tag), quote(f.Name), f.Pos.Line)
		}
	}
}
