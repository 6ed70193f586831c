package spec

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/internal/duration"
)

// queueName is Cloudflare's rule, the strictest.
var queueName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

const (
	maxQueueName = 63
	dlqSuffix    = "-dlq"
)

func (l *loader) queues(docs table[queueDoc], defaults *settingsDoc) (queues []*Queue) {
	l.checkSettings(defaults)
	names := map[string]Origin{} // on the broker, where dead letter queues are queues too
	for _, e := range docs {
		names[e.name] = Origin{e.Pos, "queue " + quote(e.name)}
	}
	for _, e := range docs {
		doc := &e.value
		l.checkQueueName(e.Pos, e.name, maxQueueName-len(dlqSuffix))
		q := &Queue{
			Decl:      l.decl(e.Pos, "queue", e.name, Pascal(e.name), &doc.declDoc),
			Retention: 4 * duration.Day, MaxMessageSize: 127_000, Discriminator: doc.Discriminator,
		}
		override(&q.MaxMessageSize, doc.MaxMessageSize)
		if l.inRange(&doc.origin, "retention", doc.Retention, time.Minute, 14*duration.Day) {
			q.Retention = time.Duration(*doc.Retention)
		}
		if e.ok {
			l.routes(q, doc)
		}
		patterns := []string{"%Producer", "New%Producer"}
		if doc.Consumer != nil {
			patterns = append(patterns, "%Handler", "New%Consumer")
			q.Consumer = l.consumer(q, doc.Consumer, defaults)
			l.reserveDeadLetterQueue(q, doc.Consumer, names)
		}
		l.reserve(l.global, "queue", q.Decl, patterns...)
		queues = append(queues, q)
	}
	return queues
}

func (l *loader) checkQueueName(at Pos, name string, limit int) {
	if len(name) > limit || !queueName.MatchString(name) {
		l.errorf(at, "%s cannot be the name of a queue; use up to %d lower-case letters, digits and dashes, as in order-events", quote(name), limit)
	}
}

func (l *loader) reserveDeadLetterQueue(q *Queue, doc *consumerDoc, names map[string]Origin) {
	name, at := q.Name+dlqSuffix, q.Pos
	if doc.has("dead_letter_queue") {
		name, at = doc.DeadLetterQueue, doc.at("dead_letter_queue")
		l.checkQueueName(at, name, maxQueueName)
		q.Consumer.DeadLetterQueue = name
	}
	if other, taken := names[name]; taken {
		l.errorf(at, "the dead letter queue of %s would be called %s, like the %s at line %d; set dead_letter_queue to a name of its own",
			quote(q.Name), quote(name), other.What, other.Line)
	}
	names[name] = Origin{at, "dead letter queue of " + quote(q.Name)}
}

func (l *loader) routes(q *Queue, doc *queueDoc) {
	switch {
	case doc.has("message") == doc.has("messages"):
		l.errorf(q.Pos, "the queue %s needs either one message, or a discriminator and messages by tag", quote(q.Name))
	case doc.has("message") && doc.has("discriminator"):
		l.errorf(doc.at("discriminator"), "a discriminator needs tags; write `messages: {some-tag: %s}` in place of message", doc.Message)
	case doc.has("message"):
		if m := l.message(doc.at("message"), doc.Message); m != nil {
			q.Routes = []*Route{{Pos: doc.at("message"), Message: m}}
		}
	case doc.Discriminator == "":
		l.errorf(doc.at("messages"), "a queue with messages needs a discriminator: the member of the body that holds the tag, such as `discriminator: type`")
	case doc.Messages != nil && len(doc.Messages) == 0:
		l.errorf(doc.at("messages"), "the queue %s needs a message, as in `messages: {created: OrderCreated}`", quote(q.Name))
	default:
		l.taggedRoutes(q, doc.Messages)
	}
	methods := scope{"SendRaw": {What: "a generated method"}}
	for _, r := range q.Routes {
		l.reserve(methods, "message", r.Message.Decl, "Send%", "Send%Batch", "%Key")
	}
}

func (l *loader) message(at Pos, name string) *Message {
	m := l.messages[name]
	if m == nil {
		l.errorf(at, "unknown message %s; %s", quote(name), l.suggest(name, l.messageNames, "declare it under messages, with a key"))
	}
	return m
}

func (l *loader) taggedRoutes(q *Queue, tags table[string]) {
	routes := map[*Message]*Route{}
	for _, e := range tags {
		if e.name == "" {
			l.errorf(e.Pos, "a tag cannot be empty; name it")
		}
		if !e.ok {
			continue
		}
		if m := l.message(e.valueAt, e.value); m != nil {
			if routes[m] == nil {
				routes[m] = &Route{Pos: e.Pos, Message: m}
				q.Routes = append(q.Routes, routes[m])
			}
			routes[m].Tags = append(routes[m].Tags, e.name)
		}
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
			l.errorf(r.Pos, "the message %s has several tags, so it must say which it is; add the field `%s: string` to it", quote(m.Name), q.Discriminator)
		}
		return
	}
	switch f := m.Fields[i]; {
	case f.Type == nil:
	case f.Optional || f.Type.Kind != String && f.Type.Kind != Enum:
		l.errorf(f.Pos, "the field %s is the discriminator of the queue %s; make it a required string or enum", quote(f.Name), quote(q.Name))
	default:
		for _, tag := range r.Tags {
			if !f.Accepts(tag) {
				l.errorf(r.Pos, "the tag %s is not a valid value of the field %s at line %d; change one of them", quote(tag), quote(f.Name), f.Line)
			}
		}
	}
}

// Accepts reports whether a string or enum field can have a value.
func (f *Field) Accepts(value string) bool {
	if enum := f.Type.Named; enum != nil {
		return enum.Open || slices.ContainsFunc(enum.Enum, func(v Decl) bool { return v.Name == value })
	}
	n := len([]rune(value))
	matches, err := regexp.MatchString(f.Pattern, value)
	return (matches || err != nil) && (f.MinLength == nil || n >= *f.MinLength) && (f.MaxLength == nil || n <= *f.MaxLength)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// QueueName makes a valid name of any text, with room for a number after it.
func QueueName(text, fallback string) string {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if name = strings.TrimRight(name[:min(len(name), 55)], "-"); name == "" {
		return fallback
	}
	return name
}
