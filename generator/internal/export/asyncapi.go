package export

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// AsyncAPI returns an AsyncAPI 3.0 document, in YAML. What AsyncAPI cannot express stands under x-qgen,
// so that an import of the document gives the same generated code.
func AsyncAPI(s *spec.Spec) ([]byte, error) {
	builder := schemaBuilder{
		withExtensions: true,
		ref:            func(t *spec.Named) string { return "#/components/schemas/" + componentName(t) },
	}
	var components object
	for _, t := range s.Types {
		components = append(components, member{componentName(t), builder.named(t)})
	}
	for _, m := range s.Messages {
		components = append(components, member{componentName(m.Named), builder.message(m)})
	}

	var channels, operations object
	for _, q := range s.Queues {
		channels = append(channels, member{q.Name, channel(builder, q)})
		operations = append(operations, operation("send", q))
		if q.Consumer != nil {
			operations = append(operations, operation("receive", q))
		}
	}

	return toYAML(object{
		{"asyncapi", "3.0.0"},
		{"info", object{{"title", cmp.Or(s.Package, "queues")}, {"version", "1"}}},
		{"defaultContentType", "application/json"},
		{extensionKey, object{{"version", 1}, {"package", s.Package}}},
		{"channels", channels},
		{"operations", operations},
		{"components", object{{"schemas", components}}},
	})
}

var notInComponentName = regexp.MustCompile(`[^\w]`)

// componentName spells the Go name of t with the characters that AsyncAPI allows.
func componentName(t *spec.Named) string {
	inHex := func(char string) string { return fmt.Sprintf("-%x-", char) }
	return notInComponentName.ReplaceAllStringFunc(gonames.Type(t), inHex)
}

func channel(builder schemaBuilder, q *spec.Queue) object {
	var messages object
	for _, r := range q.Routes {
		message := object{{"name", r.Message.Name}, {"payload", builder.body(q, r)}}
		messages = append(messages, member{componentName(r.Message.Named), message})
	}
	return object{
		{"address", q.Name},
		{"description", q.Doc},
		{"messages", messages},
		{extensionKey, queueExtension(q)},
	}
}

func operation(action string, q *spec.Queue) member {
	channelRef := object{{"$ref", "#/channels/" + q.Name}}
	return member{action + "-" + q.Name, object{{"action", action}, {"channel", channelRef}}}
}

// queueExtension returns a queue's keys as a spec writes them.
func queueExtension(q *spec.Queue) object {
	var messagesByTag object
	for _, r := range q.Routes {
		for _, tag := range r.Tags {
			messagesByTag = append(messagesByTag, member{tag, r.Message.Name})
		}
	}
	goName := gonames.Queue(q).Base
	tagged := q.Discriminator != ""

	extension := object{
		{"go_name", onlyIf(goName != gonames.Pascal(q.Name), goName)},
		{"message", onlyIf(!tagged, q.Routes[0].Message.Name)},
		{"discriminator", q.Discriminator},
		{"messages", onlyIf(tagged, messagesByTag)},
		{"retention", duration.Format(q.Retention)},
		{"max_message_size", q.MaxMessageSize},
	}
	if q.Consumer != nil {
		extension = append(extension, member{"consumer", consumerExtension(q.Consumer)})
	}
	return extension
}

// consumerExtension returns a consumer's settings as a spec writes them. An import copies them as they are.
func consumerExtension(c *spec.Consumer) object {
	return object{
		{"effect", c.Effect()},
		{"in_doubt", onlyIf(c.HoldInDoubt, "hold")},
		{"max_retries", c.MaxRetries},
		{"timeout", duration.Format(c.Timeout)},
		{"backoff", object{
			{"initial", duration.Format(c.Backoff.Initial)},
			{"factor", c.Backoff.Factor},
			{"max", duration.Format(c.Backoff.Max)},
			{"jitter", c.Backoff.Jitter},
		}},
		{"on_permanent", onlyIf(c.DropPermanent, "drop")},
		{"unknown_tag", onlyIf(c.IgnoreUnknownTags, "ignore")},
		{"keep_claims", onlyIf(c.KeepClaims > 0, duration.Format(c.KeepClaims))},
		{"max_concurrency", onlyIf(c.MaxConcurrency > 0, c.MaxConcurrency)},
		{"rate_limit", c.RateLimit},
		{"max_batch_size", c.MaxBatchSize},
		{"max_batch_timeout", duration.Format(c.MaxBatchTimeout)},
		{"group_commit", onlyIf(c.GroupCommit, true)},
		{"dead_letter_queue", c.DeadLetterQueue},
	}
}
