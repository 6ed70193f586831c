package golden_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/format"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/qgen-go/qgen/generator"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the random specs")
	specCount = flag.Int("specs", 40, "how many valid random specs to compile")
)

// Random specs are made of these parts. The awkward ones are likely to clash with Go, with the generated
// code's own names, or with the syntax of comments and templates.
var (
	awkwardNames = strings.Fields(`order Order order_id orderId id ID key fields validate Known type func string
		error runtime wire time json context main init nil len ctx msg m c p h d tx Raw OrderBatch OrderKey
		OrderHandler OrderProducer NewOrderProducer OrderWorker Send queue message sender 名前 élan ǅ ß 2fa a,b - _
		a.b a" $id $queue OrderPublisher Publish topic X x_y Linux test String Error MarshalJSON
		cron Cancel CancelOrder`)
	awkwardText = []string{
		"plain", "*/", "/* x", "a\nb", "a\r\n\r\n  - b\n\tc", "+build x", "x\n+build y", "//go:embed x",
		"go:generate x", "`\"\\", "\x00\x1b", "\uFEFF\u2028", "😀", "%s %!", "{{.}}", "# Heading", "Deprecated: no",
		"[link]: http://x", "''a``", "1. one\n2. two", "", " ", "line x:1", ")\n",
	}
	queueNames   = strings.Fields("order orders order-handler order-worker a-linux x-test 3d new-order main type")
	packageNames = strings.Fields("shop runtime wire errors time string ctx cron é")
	scalarTypes  = strings.Fields("string bool int32 int64 float64 decimal uuid timestamp date bytes json")
	numberTypes  = strings.Fields("int32 int64 float64 decimal")
	numberLimits = strings.Fields("0 -0 -1 1e3 0.1 2147483647 9223372036854775807 1e308 1e-400")
)

// An object is a mapping in a spec.
type object = map[string]any

// A randomSpecs makes random specs. Many of them are invalid.
type randomSpecs struct {
	random    *rand.Rand
	typeNames []string // the types that the current spec declares
	// commonField and commonType are those of a field that each message of the current spec has.
	commonField, commonType string
}

func (r *randomSpecs) pick(from ...string) string { return from[r.random.IntN(len(from))] }

// oneIn reports true once in n calls, on average.
func (r *randomSpecs) oneIn(n int) bool { return r.random.IntN(n) == 0 }

// declaration may add a doc and a go_name to o, and returns o.
func (r *randomSpecs) declaration(o object) object {
	if r.oneIn(2) {
		o["doc"] = r.pick(awkwardText...)
	}
	if r.oneIn(3) {
		numbered := func() string { return fmt.Sprint("N", r.random.IntN(99)) }
		o["go_name"] = r.pick("Order", "Known", "String", "Fields", "Élan", "A_b", "T", numbered(), numbered())
	}
	return o
}

func (r *randomSpecs) fieldType() string {
	switch {
	case r.oneIn(4):
		return r.pick("list", "map") + "<" + r.fieldType() + ">"
	case r.oneIn(3) && len(r.typeNames) > 0:
		return r.pick(r.typeNames...)
	}
	return r.pick(scalarTypes...)
}

func (r *randomSpecs) field() object {
	typeName := r.fieldType()
	field := r.declaration(object{"type": typeName, "optional": r.oneIn(2)})
	if r.oneIn(2) {
		return field
	}

	switch {
	case typeName == "string":
		field["pattern"] = r.pick(awkwardText...)
		field["min_length"] = r.random.IntN(2)
	case slices.Contains(numberTypes, typeName):
		field[r.pick("min", "max")] = r.pick(numberLimits...)
	case strings.Contains(typeName, "<") || typeName == "bytes":
		field["max_length"] = r.random.IntN(3)
	}
	return field
}

func (r *randomSpecs) fields() object {
	fields := object{}
	for range r.random.IntN(5) {
		field := r.field()
		names := append(slices.Clone(awkwardNames), r.pick(awkwardText...))
		fields[r.pick(names...)] = field
	}
	return fields
}

// namedType returns a struct or an enum.
func (r *randomSpecs) namedType() object {
	declared := r.declaration(object{"fields": r.fields()})
	if r.oneIn(2) {
		declared = r.declaration(object{
			"open": r.oneIn(2),
			"enum": []any{r.pick(awkwardNames...), r.declaration(object{"value": r.pick(awkwardText...)})},
		})
	}
	return declared
}

func (r *randomSpecs) message() object {
	key := r.pick(awkwardNames...)
	fields := r.fields()
	fields[r.commonField] = r.commonType
	fields["version"] = "timestamp"
	fields[key] = r.declaration(object{"type": r.pick(scalarTypes...)})

	message := r.declaration(object{"key": []string{key}, "must_match": []string{key}, "fields": fields})
	if r.oneIn(4) {
		message["key_format"] = r.pick("", "{$queue}:") + "`\"\\%{" + key + "}"
	}
	return message
}

// carrier returns a topic, or a queue without a consumer. It may have tags.
func (r *randomSpecs) carrier(messageNames []string) object {
	if r.oneIn(2) {
		return r.declaration(object{"message": r.pick(messageNames...)})
	}
	return r.declaration(object{
		"discriminator": r.pick(awkwardText...),
		"messages":      object{r.pick(awkwardText...): r.pick(messageNames...), "b": r.pick(messageNames...)},
	})
}

// queue returns a queue that may subscribe to one of the topics, be ordered, and have a consumer.
func (r *randomSpecs) queue(messageNames, topicNames []string) object {
	queue := r.carrier(messageNames)
	if len(topicNames) > 0 && !r.oneIn(3) {
		queue = r.declaration(object{"topic": r.pick(topicNames...)})
		if r.oneIn(3) {
			queue["only"] = []string{"b"}
		}
	}
	if r.oneIn(3) {
		queue["order_by"] = []string{r.commonField}
	} else if queue["topic"] == nil {
		queue["cancellable"] = r.oneIn(2)
	}

	switch r.random.IntN(4) {
	case 0:
		queue["consumer"] = object{"effect": "external", "in_doubt": r.pick("hold", "retry"), "rate_limit": "7/d"}
	case 1, 2:
		backoff := object{"initial": 0, "jitter": "1e-9", "factor": 1000}
		consumer := object{"effect": "transactional", "backoff": backoff, "breaker": r.oneIn(2), "batch": r.oneIn(2)}
		if r.oneIn(3) {
			consumer["newest_wins"] = object{"by": []string{r.commonField}, "version": "version"}
		}
		if queue["order_by"] != nil {
			consumer["after_dead_letter"] = r.pick("block", "continue")
		}
		queue["consumer"] = consumer
	}
	return queue
}

// scheduledQueue returns a tick, and a queue whose schedule sends it under the name messageName.
func (r *randomSpecs) scheduledQueue(messageName string) (tick, queue object) {
	field := r.pick(r.pick(awkwardNames...), r.pick(awkwardText...))
	tick = object{"key": []string{field}, "fields": object{field: r.declaration(object{"type": "timestamp"})}}
	schedule := object{
		"cron":      r.pick("* * * * *", "*/5 1,2 */2 * ?", "@weekly"),
		"time_zone": r.pick("UTC", "Etc/GMT+1", "America/Port_of_Spain"),
		"field":     field,
	}
	consumer := object{"effect": r.pick("external", "transactional")}
	return tick, object{"message": messageName, "schedule": schedule, "consumer": consumer}
}

func (r *randomSpecs) spec() object {
	r.typeNames = nil
	for range r.random.IntN(4) {
		r.typeNames = append(r.typeNames, r.pick(awkwardNames...))
	}
	types := object{}
	for _, name := range r.typeNames {
		types[name] = r.namedType()
	}

	r.commonField = r.pick(awkwardNames...)
	r.commonType = r.pick(scalarTypes...)
	messages := object{}
	var messageNames []string
	for range 1 + r.random.IntN(3) {
		name := r.pick(awkwardNames...)
		messages[name] = r.message()
		messageNames = append(messageNames, name)
	}

	topics := object{}
	var topicNames []string
	for range r.random.IntN(3) {
		name := r.pick(queueNames...)
		topics[name] = r.carrier(messageNames)
		topicNames = append(topicNames, name)
	}

	queues := object{}
	for range 1 + r.random.IntN(3) {
		queue := r.queue(messageNames, topicNames)
		queues[r.pick(queueNames...)] = queue
	}
	if r.oneIn(3) {
		name := r.pick(awkwardNames...)
		messages[name], queues[r.pick(queueNames...)] = r.scheduledQueue(name)
	}

	return object{
		"version":  1,
		"package":  r.pick(packageNames...),
		"types":    types,
		"messages": messages,
		"topics":   topics,
		"queues":   queues,
	}
}

func TestWhateverCheckPassesCompiles(t *testing.T) {
	module := newModule(t)
	specs := &randomSpecs{random: rand.New(rand.NewPCG(*seed, 0))}
	maxTries := 200 * *specCount

	tries := 0
	for valid := 0; valid < *specCount; {
		tries++
		if tries > maxTries {
			t.Fatalf("only %d of %d specs were valid", valid, tries)
		}

		dir := filepath.Join(module, fmt.Sprint("spec", valid))
		file := filepath.Join(dir, "queues.json")
		ok(t, os.MkdirAll(dir, 0o700))
		ok(t, os.WriteFile(file, must(json.Marshal(specs.spec()))(t), 0o600))
		if must(generator.Check(file))(t).Failed() {
			continue
		}
		valid++

		var options generator.Options
		if specs.oneIn(3) {
			options.Handlers = filepath.Join(dir, "handlers")
		}
		checkValidSpec(t, file, options)
	}

	vet(t, module)
	t.Logf("%d of %d specs were valid", *specCount, tries)
}

// checkValidSpec generates the code of a spec. The code must be as gofmt would leave it, a second run must
// write nothing, and the spec must be exported without a loss.
func checkValidSpec(t *testing.T, file string, options generator.Options) {
	first := must(generator.Generate(file, options))(t)
	second := must(generator.Generate(file, options))(t)
	if first.Failed() || second.Failed() || len(second.Written) > 0 {
		t.Errorf("%s: first %v, and then %v", must(os.ReadFile(file))(t), first, second)
	}

	for _, path := range first.Written {
		text := must(os.ReadFile(path))(t)
		if change := diff.Diff(path, text, "gofmt", must(format.Source(text))(t)); change != nil {
			t.Errorf("%s", change)
		}
	}

	checkRoundTrip(t, file)
	must(generator.ExportMarkdown(file, "", false))(t)
}
