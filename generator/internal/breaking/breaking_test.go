package breaking_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator/internal/breaking"
	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/sample"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

func compare(old, now *spec.Spec) []finding.Finding {
	var list finding.List
	breaking.Compare(old, now, &list)
	return list.Sorted()
}

const base = `
version: 1
types:
  Color: {enum: [red, blue]}
messages:
  A: {key: [id, name], fields: {id: int64, name: string, color: Color, n: {type: int32, min: 1}}}
  B: {key: [id], fields: {id: int64}}
queues:
  plain: {message: A, consumer: {effect: external, keep_claims: 30d}}
  tagged: {discriminator: type, messages: {a b: B}}
`

func TestRules(t *testing.T) {
	old, _ := spec.Load("", []byte(base))
	for _, tc := range []struct{ from, to, ids, says string }{
		{"A: {key", "A: {doc: New., key", "", ""},
		{"id: int64, name: string", "name: string, note: {type: string, optional: true}, id: int64", "", ""},
		{"key: [id, name]", "key: [name, id], key_format: 'plain:{id}:{name}'", "", ""},
		{"30d", "60d", "", ""},
		{"name: string", "name: {type: string, go_name: Title}", "go-source-changed:A.Name", ""},
		{"name: string", "name: string, more: bool", "old-messages-refused:A.more", "add it as optional"},
		{"min: 1", "min: 2", "old-messages-refused:A.n", "from min 1 to 2"},
		{"min: 1", "min: 0", "new-messages-refused:A.n", "from min 1 to 0"},
		{"red, blue", "red, blue, green", "new-messages-refused:A.color", "deploy every consumer first"},
		{"type: int32, min: 1", "type: int32, min: 1, optional: true", "go-source-changed:A.N new-messages-refused:A.n", "int32 to *int32"},
		{"[id, name]", "[name, id]", "key-changed:plain", "`key_format: 'plain:{id}:{name}'`"},
		{"[id, name]", "[id]", "key-changed:plain", "keep the key"},
		{"name: string", "name: uuid", "key-changed:plain old-messages-refused:A.name", ""},
		{"plain: {", "other: {go_name: Plain, ", "key-changed:plain old-messages-refused:plain", "`key_format: 'plain:{id}:{name}'`"},
		{"a b: B", "c: B", "key-changed:tagged/a%20b new-messages-refused:tagged/c old-messages-refused:tagged/a%20b", "'tagged/a%20b:{id}'"},
		{"message: A", "discriminator: type, messages: {a: A}", "key-changed:plain old-messages-refused:plain.discriminator", ""},
		{"30d", "7d", "key-expires-sooner:plain", ""},
		{"[id, name]", "[id], key_format: 'tagged/a%20b:{id}'", "key-changed:plain key-shared:tagged/a%20b", ""},
		{"B: {key: [id]", "B: {key: [id], key_format: 'plain:{id}:x'", "key-changed:tagged/a%20b key-shared:tagged/a%20b", "can now be equal"},
		{"B: {key: [id]", "B: {key: [id], key_format: 'plain:x:{id}'", "key-changed:tagged/a%20b", ""},
		{"external", "transactional", "go-source-changed:PlainHandler.HandleA", ""},
	} {
		now, problems := spec.Load("", []byte(strings.Replace(base, tc.from, tc.to, 1)))
		if now == nil {
			t.Fatal(problems)
		}
		var ids, messages []string
		for _, f := range compare(old, now) {
			ids, messages = append(ids, f.ID), append(messages, f.Message)
		}
		if slices.Sort(ids); strings.Join(ids, " ") != tc.ids || !strings.Contains(strings.Join(messages, " "), tc.says) {
			t.Errorf("%s: got %q", tc.to, messages)
		}
	}
}

func TestDroppingAQueueComparesItWithItsSuccessor(t *testing.T) {
	both := base + "  next: {message: A, consumer: {effect: external, keep_claims: 7d}}\n"
	old, _ := spec.Load("", []byte(both))
	now, _ := spec.Load("", []byte(strings.Replace(both, "  plain: {", "  # {", 1)))
	for _, id := range []string{"key-changed:plain", "key-expires-sooner:plain"} {
		if !slices.ContainsFunc(compare(old, now), func(f finding.Finding) bool { return f.ID == id }) {
			t.Error("missing", id)
		}
	}
}

// Each «a¦b» of the template is a choice. A random change makes one or two of them anew.
const template = `
version: 1
types:
  Color: {enum: [«red¦red, blue¦blue, red»], open: «false¦false¦true»}
  Part: {fields: {«a¦a¦b»: TYPE, next: {type: Part, optional: true}}}
messages:
  A:
    key: [«id¦id, name¦name, id¦$id»]
    «doc: Plain.¦doc: Other.¦go_name: Renamed¦key_format: 'q:{id}'¦key_format: 'q/a:{id}'¦key_format: 'q:{id}:{name}'¦must_match: [x]»
    fields:
      id: «int64¦int32¦string¦decimal¦{type: int64, min: 0, max: 9}»
      name: «string¦uuid¦Color¦timestamp¦date»
      x: TYPE
      «y¦y¦z»: TYPE
      «other¦type»: {type: string, optional: «true¦false»}
queues:
  «q¦q¦q¦r»:
    «message: A¦discriminator: type\n    messages: {a: A}¦discriminator: type\n    messages: {b: A}¦discriminator: kind\n    messages: {a: A}»
    max_message_size: «127000¦127000¦300»
`

const anyType = `{optional: «false¦false¦true», type: «string¦string, max_length: 7¦string, min_length: 3¦string, pattern: '^[a-c]+$'¦string, max_length: 9¦` +
	`int32¦int64¦int64, min: 0¦int32, min: -5, max: 5¦int64, min: -5, max: 5¦float64¦float64, min: -5, max: 5¦decimal¦decimal, max: 20¦bool¦uuid¦date¦timestamp¦` +
	`bytes¦bytes, max_length: 3¦json¦Color¦Part¦list<json>¦list<int32>¦list<int64>¦list<Part>¦list<string>, max_length: 1¦list<string>¦map<string>¦map<Color>»}`

var choice = regexp.MustCompile(`«[^»]*»`)

func TestNoFindingMeansCompatible(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := strings.NewReplacer("TYPE", anyType, `\n`, "\n").Replace(template)
	choices, between := choice.FindAllString(text, -1), choice.Split(text, -1)
	render := func(picks []int) string {
		out := between[0]
		for i, c := range choices {
			options := strings.Split(strings.Trim(c, "«»"), "¦")
			out += options[picks[i]%len(options)] + between[i+1]
		}
		return out
	}
	quiet, flagged := 0, 0
	x := slices.IndexFunc(choices, func(c string) bool { return strings.Contains(c, "map<Color>") }) + 1 // past Part's field
	x += slices.IndexFunc(choices[x:], func(c string) bool { return strings.Contains(c, "map<Color>") })
	types := strings.Count(choices[x], "¦") + 1
	for round := 0; round < types*types || quiet < 300; round++ {
		picks := make([]int, len(choices))
		var before string
		if round < types*types { // each type to each other, first
			picks[x] = round / types
			before, picks[x] = render(picks), round
		} else {
			for i := range picks {
				picks[i] = random.Int()
			}
			before = render(picks)
			for range 1 + random.IntN(2) {
				picks[random.IntN(len(picks))] = random.Int()
			}
		}
		after := render(picks)
		old, _ := spec.Load("", []byte(before))
		now, _ := spec.Load("", []byte(after))
		if old == nil || now == nil || before == after {
			continue
		}
		// Stricter than the promise: a change to Go alone must be harmless on the wire too.
		if slices.ContainsFunc(compare(old, now), func(f finding.Finding) bool { return f.Rule != "go-source-changed" }) {
			flagged++
			continue
		}
		quiet++
		for _, pair := range [][2]*spec.Queue{{old.Queues[0], now.Queues[0]}, {now.Queues[0], old.Queues[0]}} {
			writer, route := pair[0], pair[0].Routes[0]
			for range 30 {
				body := sample.Body(writer, route.Message, route.AllTags()[0], random)
				_, sent, invalid := payload.Check(writer, body, "id")
				if _, got, err := payload.Check(pair[1], body, "id"); invalid == nil && (err != nil || got.Key != sent.Key || pair[1].Name != writer.Name) {
					t.Fatalf("%s\n%s\n%s has the key %s, and then %s: %v", before, after, body, sent.Key, got.Key, err)
				}
			}
		}
	}
	if t.Logf("%d changes passed, and %d were flagged", quiet, flagged); flagged < quiet/4 {
		t.Fail()
	}
}
