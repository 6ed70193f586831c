package export

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// An object is a JSON object that keeps its order: name, value, name, value. Empty text is left out.
type object []any

func (o object) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for pair := range slices.Chunk(o, 2) {
		if pair[1] == "" {
			continue
		}
		name, _ := json.Marshal(pair[0]) // a string always can be
		value, err := json.Marshal(pair[1])
		if err != nil {
			return nil, err
		}
		members = append(members, slices.Concat(name, []byte(":"), value))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

var notInComponentName = regexp.MustCompile(`[^\w]`)

// componentName spells a Go name with the characters that AsyncAPI allows.
func componentName(goName string) string {
	return notInComponentName.ReplaceAllStringFunc(goName, func(r string) string { return fmt.Sprintf("-%x-", r) })
}

// AsyncAPI returns an AsyncAPI 3.0 document, in YAML.
func AsyncAPI(s *spec.Spec) ([]byte, error) {
	w := schemas{extend: true, ref: func(t *spec.Named) string { return "#/components/schemas/" + componentName(t.GoName) }}
	var components, channels, operations object
	for _, t := range s.Types {
		components = append(components, componentName(t.GoName), w.named(t))
	}
	for _, m := range s.Messages {
		components = append(components, componentName(m.GoName), w.message(m))
	}
	for _, q := range s.Queues {
		var messages object
		for _, r := range q.Routes {
			messages = append(messages, componentName(r.Message.GoName), object{"name", r.Message.Name, "payload", w.body(q, r.Message, r.Tags)})
		}
		channels = append(channels, q.Name, object{"address", q.Name, "description", q.Doc, "messages", messages, "x-qgen", queueExtension(q)})
		channel := object{"$ref", "#/channels/" + q.Name}
		if operations = append(operations, "send-"+q.Name, object{"action", "send", "channel", channel}); q.Consumer != nil {
			operations = append(operations, "receive-"+q.Name, object{"action", "receive", "channel", channel})
		}
	}
	return toYAML(object{
		"asyncapi", "3.0.0", "info", object{"title", cmp.Or(s.Package, "queues"), "version", "1"}, "defaultContentType", "application/json",
		"x-qgen", object{"version", 1, "package", s.Package},
		"channels", channels, "operations", operations, "components", object{"schemas", components},
	})
}

func names(paths []spec.Path) (all []string) {
	for _, path := range paths {
		all = append(all, path.String())
	}
	return all
}

func keyNames(m *spec.Message) []string {
	if len(m.Key) == 0 {
		return []string{"$id"}
	}
	return names(m.Key)
}

func (w schemas) message(m *spec.Message) *schema {
	s := w.named(m.Named)
	if w.note(s, "key", keyNames(m)); m.KeyFormat != "" {
		w.note(s, "key_format", spec.KeyFormat(m.KeyFormat, keyNames(m)))
	}
	if len(m.MustMatch) > 0 {
		w.note(s, "must_match", names(m.MustMatch))
	}
	return s
}

// when returns value, or else what an object leaves out.
func when(set bool, value any) any {
	if set {
		return value
	}
	return ""
}

func queueExtension(q *spec.Queue) object {
	var tags object
	for _, r := range q.Routes {
		for _, tag := range r.Tags {
			tags = append(tags, tag, r.Message.Name)
		}
	}
	o := object{
		"go_name", when(q.GoName != spec.Pascal(q.Name), q.GoName),
		"message", when(tags == nil, q.Routes[0].Message.Name), "discriminator", q.Discriminator, "messages", when(tags != nil, tags),
		"retention", duration.Format(q.Retention), "max_message_size", q.MaxMessageSize,
	}
	c, d := q.Consumer, duration.Format
	if c == nil {
		return o
	}
	return append(o, "consumer", object{
		"effect", map[bool]string{false: "transactional", true: "external"}[c.External], "in_doubt", when(c.HoldInDoubt, "hold"),
		"max_retries", c.MaxRetries, "timeout", d(c.Timeout),
		"backoff", object{"initial", d(c.Backoff.Initial), "factor", c.Backoff.Factor, "max", d(c.Backoff.Max), "jitter", c.Backoff.Jitter},
		"on_permanent", when(c.DropPermanent, "drop"), "unknown_tag", when(c.IgnoreUnknownTags, "ignore"),
		"keep_claims", when(c.KeepClaims > 0, d(c.KeepClaims)), "max_concurrency", when(c.MaxConcurrency > 0, c.MaxConcurrency),
		"rate_limit", c.RateLimit, "max_batch_size", c.MaxBatchSize, "max_batch_timeout", d(c.MaxBatchTimeout),
		"group_commit", when(c.GroupCommit, true), "dead_letter_queue", c.DeadLetterQueue,
	})
}

// toYAML goes through JSON, which is how package jsonschema writes itself.
func toYAML(doc object) ([]byte, error) {
	text, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	out := bytes.NewBufferString("# " + Mark + "\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	if err := enc.Encode(nextNode(dec)); err != nil {
		return nil, err
	}
	err = enc.Close()
	return out.Bytes(), err
}

func nextNode(dec *json.Decoder) *yaml.Node {
	token, _ := dec.Token() // we have just written it
	switch token := token.(type) {
	case string:
		return spec.Text(token)
	case json.Delim:
		n := &yaml.Node{Kind: map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[token]}
		for dec.More() {
			n.Content = append(n.Content, nextNode(dec))
		}
		_, _ = dec.Token()
		return n
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.Replace(fmt.Sprint(token), "<nil>", "null", 1)}
}
