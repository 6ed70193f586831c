package wire_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/wire"
)

// sample has a field of each type. Only ID is required, so that a test can set just one.
type sample struct {
	ID       int64
	Name     *string
	Count    *int32
	Ratio    *float64
	Flag     *bool
	Price    *string
	UUID     *string
	At       *time.Time
	Day      *string
	Color    *string
	Blob     []byte
	Raw      json.RawMessage
	Children []sample
	Labels   map[string]int64
	Next     *sample
}

func (m *sample) fields(c *wire.Codec) {
	wire.Required(c, "id", &m.ID, wire.Int64())
	wire.Optional(c, "name", &m.Name, wire.String().MaxLength(300).Pattern("^[^!]*$"))
	wire.Optional(c, "count", &m.Count, wire.Int32().Min(0))
	wire.Optional(c, "ratio", &m.Ratio, wire.Float64().Max(1e30))
	wire.Optional(c, "flag", &m.Flag, wire.Bool())
	wire.Optional(c, "price", &m.Price, wire.Decimal[string]().Min("-10.5").Max("100"))
	wire.Optional(c, "uuid", &m.UUID, wire.UUID())
	wire.Optional(c, "at", &m.At, wire.Timestamp())
	wire.Optional(c, "day", &m.Day, wire.Date[string]())
	wire.Optional(c, "color", &m.Color, wire.Enum(func(s string) bool { return s == "red" }))
	wire.OptionalSlice(c, "blob", &m.Blob, wire.Bytes().MaxLength(3))
	wire.OptionalSlice(c, "raw", &m.Raw, wire.JSON())
	wire.OptionalSlice(c, "children", &m.Children, wire.List(wire.Struct((*sample).fields)).MaxLength(2))
	wire.OptionalMap(c, "labels", &m.Labels, wire.Map(wire.Int64()))
	wire.Optional(c, "next", &m.Next, wire.Struct((*sample).fields))
}

var queue = &wire.Queue{Name: "q", MaxMessageSize: 127_000}

// paths turns a text such as "id next.name" into paths.
func paths(dotted string) (paths []wire.Path) {
	for path := range strings.FieldsSeq(dotted) {
		paths = append(paths, strings.Split(path, "."))
	}
	return paths
}

// message returns the message sample, with the given paths as its key and its must_match fields.
func message(key, mustMatch string) *wire.Message[sample] {
	return &wire.Message[sample]{
		Name:      "Sample",
		Fields:    (*sample).fields,
		Key:       paths(key),
		MustMatch: paths(mustMatch),
	}
}

// decode decodes a body whose broker id is "a/b".
func decode(q *wire.Queue, m *wire.Message[sample], body string) (sample, wire.Identity, error) {
	parsed, err := q.Parse([]byte(body))
	if err != nil {
		return sample{}, wire.Identity{}, err
	}
	return m.Decode(parsed, "a/b")
}

// Stored claims depend on these vectors. None may ever change.
func TestKeyVectors(t *testing.T) {
	hashed := func(whole string) string { return fmt.Sprintf("%s#%x", whole[:135], sha256.Sum256([]byte(whole))) }
	x := strings.Repeat("x", 300)
	for _, tc := range []struct{ key, format, members, want string }{
		{"id", "", ``, "q:0"},
		{"next.id id", "", `,"next":{"id":-9007199254740993}`, "q:-9007199254740993:0"},
		{"name", "", `,"name":"aZ09-._~ :/%#é\ud83d\ude00"`, "q:aZ09-._~%20%3A%2F%25%23%C3%A9%F0%9F%98%80"},
		{"flag count color", "", `,"flag":false,"count":7,"color":"red"`, "q:false:7:red"},
		{"price", "", `,"price":"10.500"`, "q:10.5"},
		{"price", "", `,"price":"100.00"`, "q:100"},
		{"price", "", `,"price":"-0.0"`, "q:0"},
		{"uuid", "", `,"uuid":"123E4567-E89B-12D3-A456-426614174000"`, "q:123e4567-e89b-12d3-a456-426614174000"},
		{"at", "", `,"at":"2026-01-01T00:30:00.500+01:00"`, "q:2025-12-31T23%3A30%3A00.5Z"},
		{"at", "", `,"at":"2026-01-01t00:30:00.000z"`, "q:2026-01-01T00%3A30%3A00Z"},
		{"day blob", "", `,"day":"2024-02-29","blob":"/w=="`, "q:2024-02-29:%2Fw%3D%3D"},
		{"", "", ``, "q:a%2Fb"},
		{"name id", "order-{}/{}-charge", `,"name":"a/b"`, "order-a%2Fb/0-charge"},
		{"name", "", `,"name":"` + x[:198] + `"`, "q:" + x[:198]},
		{"name", "", `,"name":"` + x[:199] + `"`, hashed("q:" + x[:199])},
		{"name", x[:135] + "#{}", `,"name":"` + x[:64] + `"`, hashed(x[:135] + "#" + x[:64])},
	} {
		m := message(tc.key, "")
		m.KeyFormat = tc.format
		v, id, err := decode(queue, m, `{"id":0`+tc.members+`}`)
		if err != nil || id.Key != tc.want {
			t.Errorf("%s: got %q, %v; want %q", tc.members, id.Key, err, tc.want)
		}
		if sent, err := m.KeyOf(queue, v); tc.key != "" && sent != tc.want {
			t.Errorf("%s: the producer's key is %q, %v", tc.members, sent, err)
		}
	}
}

func TestFingerprint(t *testing.T) {
	fingerprint := func(fields, members string) string {
		_, id, err := decode(queue, message("id", fields), `{"id":1,`+members+`}`)
		if err != nil {
			t.Fatal(err)
		}
		return id.Fingerprint
	}

	// Stored claims depend on this vector.
	pathsSum := sha256.Sum256([]byte(`"count";"name";`))
	valuesSum := sha256.Sum256([]byte(`042e2,;"3:EUR,;`))
	want := fmt.Sprintf("%x:%x", pathsSum[:8], valuesSum[:16])
	if got := fingerprint("name count", `"count":4200,"name":"EUR"`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	for _, tc := range []struct {
		fields, a, b string
		conflict     bool
	}{
		{"raw", `"raw":{"a":1.50,"b":["\u0041",-0]}`, `"raw": { "b": ["A", 0], "a": 15e-1 }`, false},
		{"raw", `"raw":[1,2]`, `"raw":[2,1]`, true},
		{"raw", `"raw":[[1],2]`, `"raw":[[1,2]]`, true},
		{"raw", `"raw":9007199254740992`, `"raw":9007199254740993`, true},
		{
			"price at",
			`"price":"1.50","at":"2026-01-01T01:00:00+01:00"`, `"price":"1.5","at":"2026-01-01T00:00:00Z"`, false,
		},
		{"next", `"next":{"id":1,"unknown":1}`, `"next":{"name":null,"id":1}`, false},
		{"next.id", `"next":{"id":1}`, `"next":null`, true},
		{"count", `"count":0`, `"count":null`, true},
		{"count ratio", `"count":1`, `"ratio":1`, true},
	} {
		if got := wire.Conflict(fingerprint(tc.fields, tc.a), fingerprint(tc.fields, tc.b)); got != tc.conflict {
			t.Errorf("%s against %s: conflict is %v", tc.a, tc.b, got)
		}
	}
}

func TestDecodeErrors(t *testing.T) {
	deepArray := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	longText := strings.Repeat("x", 127_000)
	for _, tc := range []struct{ body, want string }{
		{`null`, "the body must be an object, not null"},
		{`{"id":1} x`, "the body is not JSON"},
		{"{\"id\":1,\"x\":\"\xff\"}", "the body is not valid UTF-8"},
		{`{"ID":1}`, "id: is required"},
		{`{"id":null}`, "id: is null"},
		{`{"id":1,"\u0069d":2}`, `the body has the member "id" twice`},
		{`{"id":1.0}`, "id: must be an integer of 64 bits"},
		{`{"id":1,"name":"\ud800"}`, "name: is not valid Unicode"},
		{`{"id":1,"name":""}`, "name: is part of the key"},
		{`{"id":1,"labels":{"\u001b":"x"}}`, `labels["\x1b"]: must be an integer, not a string`},
		{`{"id":1,"children":[{"id":1},{"id":1,"count":-1}]}`, "children[1].count: must be at least 0"},
		{`{"id":1,"raw":` + deepArray + "}", "nested deeper than 100"},
		{`{"id":1,"raw":"` + longText + `"}`, "larger than the queue's limit"},
	} {
		_, _, err := decode(queue, message("name", ""), tc.body)
		if !errors.Is(err, wire.ErrInvalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.60s: got %v, want %q", tc.body, err, tc.want)
		}
	}
}

func TestANullIsReportedWithItsPathAndOffset(t *testing.T) {
	for body, path := range map[string]string{
		`{"name":"a", "id": null}`:                   "id",
		`{"id":1,"next":{"name":"a","id":null}}`:     "next.id",
		`{"id":1,"children":[{"id":1},{"id":null}]}`: "children[1].id",
		`{"id":1,"children":[{"id":1},null]}`:        "children[1]",
		`{"id":1,"labels":{"a":1,"b":null}}`:         "labels.b",
	} {
		_, _, err := decode(queue, message("id", ""), body)
		e, ok := errors.AsType[*wire.Error](err)
		if !ok || e.Path != path || e.Offset != strings.Index(body, "null") || !strings.Contains(e.Problem, "null") {
			t.Errorf("%s: got %#v", body, err)
		}
	}
	tagged := &wire.Queue{Name: "q", MaxMessageSize: 100, Discriminator: "type"}
	if _, err := tagged.Parse([]byte(`{"type":null}`)); fmt.Sprint(err) != "type: is null, but a value is required" {
		t.Error(err)
	}
}

func TestEncodeErrors(t *testing.T) {
	cycle := &sample{}
	cycle.Next = cycle

	// This tree has 2^40 leaves, so the encoder must stop at the size limit.
	wide := []sample{{}}
	for range 40 {
		wide = []sample{{Children: wide}, {Children: wide}}
	}
	for want, v := range map[string]sample{
		"name: is not valid Unicode":    {Name: new("\xff")},
		"ratio: must be a finite":       {Ratio: new(math.NaN())},
		"at: must be an RFC 3339":       {At: new(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))},
		`color: unknown value "blue"`:   {Color: new("blue")},
		"raw: is not JSON":              {Raw: json.RawMessage(`1,"id":2`)},
		"raw: is nested deeper":         {Raw: json.RawMessage(strings.Repeat("[", 100) + strings.Repeat("]", 100))},
		"labels: has a member whose":    {Labels: map[string]int64{"\xff": 1}},
		"the body is nested deeper":     *cycle,
		"larger than the queue's limit": {Children: wide},
	} {
		_, err := message("id", "").Encode(queue, v)
		if !errors.Is(err, wire.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncodeWritesZeroValuesAndOmitsAbsentOnes(t *testing.T) {
	body, err := message("id", "").Encode(queue, sample{
		Count:    new(int32(0)),
		Flag:     new(false),
		Name:     new("<\"\n\x01"),
		Children: []sample{},
		Raw:      json.RawMessage(" null "),
		At:       new(time.Date(2026, 1, 1, 0, 0, 30, 0, time.FixedZone("", 30))),
	})
	const want = `{"id":0,"name":"<\"\n\u0001","count":0,"flag":false,"at":"2026-01-01T00:00:00Z","children":[]}`
	if err != nil || string(body) != want {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestTags(t *testing.T) {
	for _, tc := range []struct {
		discriminator string
		tags          []string
		name          *string
		want          string
	}{
		{"type", []string{"a/b"}, nil, `{"type":"a/b","id":7} q/a%2Fb:7`},
		{"name", []string{"a"}, new(""), `{"id":7,"name":"a"} q/a:7`},
		{"name", []string{"a", "b"}, new("b"), `{"id":7,"name":"b"} q/b:7`},
		{"name", []string{"a", "b"}, new(""), `name: must be one of this message's tags (a, b), not ""`},
		{"name", []string{"a"}, new("c"), `name: must be one of this message's tags (a), not "c"`},
	} {
		q := &wire.Queue{
			Name:           "q",
			MaxMessageSize: 100,
			Discriminator:  tc.discriminator,
			Tags:           map[string][]string{"Sample": tc.tags},
		}
		body, err := message("id", "").Encode(q, sample{ID: 7, Name: tc.name})
		got := fmt.Sprint(err)
		if err == nil {
			_, id, _ := decode(q, message("id", ""), string(body))
			got = string(body) + " " + id.Key
		}
		if got != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}
