package wire_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/wire"
)

// scalarsAt turns a text such as "id:int next.name:string" into scalars.
func scalarsAt(fields string) (list []wire.Scalar) {
	for field := range strings.FieldsSeq(fields) {
		dotted, typeName, _ := strings.Cut(field, ":")
		path := strings.Split(dotted, ".")
		list = append(list, map[string]wire.Scalar{
			"string":    wire.ScalarAt(wire.String(), path...),
			"bool":      wire.ScalarAt(wire.Bool(), path...),
			"int32":     wire.ScalarAt(wire.Int32(), path...),
			"int":       wire.ScalarAt(wire.Int64(), path...),
			"decimal":   wire.ScalarAt(wire.Decimal[string](), path...),
			"uuid":      wire.ScalarAt(wire.UUID(), path...),
			"timestamp": wire.ScalarAt(wire.Timestamp(), path...),
			"date":      wire.ScalarAt(wire.Date[string](), path...),
			"bytes":     wire.ScalarAt(wire.Bytes(), path...),
		}[typeName])
	}
	return list
}

// orderedBy returns a queue whose order_by is fields, in the form that scalarsAt reads.
func orderedBy(fields string) *wire.Queue {
	return &wire.Queue{Name: "q", MaxMessageSize: 1000, Order: &wire.Order{By: scalarsAt(fields)}}
}

// scalarVectors are the members of a sample, and the order key or the entity that the fields make of them.
// Stored rows depend on these vectors. None may ever change.
var scalarVectors = []struct{ fields, members, want string }{
	{"id:int", `"id":8812`, "8812"},
	{"id:int", `"id":-0`, "0"},
	{"id:int", `"\u0069d" : 1`, "1"},
	{"next.id:int id:int", `"id":1,"next":{"id":-9007199254740993}`, "-9007199254740993:1"},
	{"next.next.id:int next.id:int", `"id":1,"next":{"next":{"id":3},"id":2}`, "3:2"},
	{"flag:bool count:int32", `"id":1,"count":7,"flag":false`, "false:7"},
	{"name:string", `"id":1,"name":"aZ09-._~ :/%#é\ud83d\ude00"`, "aZ09-._~%20%3A%2F%25%23%C3%A9%F0%9F%98%80"},
	{"name:string next.name:string", `"id":1,"name":"a:b","next":{"id":2,"name":"c"}`, "a%3Ab:c"},
	{"name:string next.name:string", `"id":1,"name":"a","next":{"id":2,"name":"b:c"}`, "a:b%3Ac"},
	{"price:decimal", `"id":1,"price":"10.500"`, "10.5"},
	{"price:decimal", `"id":1,"price":"-0.0"`, "0"},
	{"uuid:uuid", `"id":1,"uuid":"123E4567-E89B-12D3-A456-426614174000"`, "123e4567-e89b-12d3-a456-426614174000"},
	{"at:timestamp", `"id":1,"at":"2026-01-01T00:30:00.500+01:00"`, "2025-12-31T23%3A30%3A00.5Z"},
	{"day:date blob:bytes", `"id":1,"day":"2024-02-29","blob":"/w=="`, "2024-02-29:%2Fw%3D%3D"},
	{"name:string", `"id":1,"name":"` + strings.Repeat("x", 200) + `"`, strings.Repeat("x", 200)},
	{
		"name:string", `"id":1,"name":"` + strings.Repeat("x", 201) + `"`,
		fmt.Sprintf("%s#%x", strings.Repeat("x", 135), sha256.Sum256([]byte(strings.Repeat("x", 201)))),
	},
}

func TestOrderKeyVectors(t *testing.T) {
	for _, tc := range scalarVectors {
		got, err := orderedBy(tc.fields).OrderKey([]byte("{" + tc.members + "}"))
		if got != tc.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tc.members, got, err, tc.want)
		}
	}
}

// A message that its consumer cannot handle must still hold back the later ones.
func TestAnOrderKeyIgnoresTheTagAndTheOtherFields(t *testing.T) {
	q := orderedBy("id:int")
	q.Discriminator = "type"
	q.Tags = map[string][]string{"Sample": {"a", "b"}}
	for _, body := range []string{
		`{"type":"a","id":7}`,
		`{"id":7,"type":"b"}`,
		`{"type":"unlisted","id":7}`,
		`{"type":"a","next":{"id":8},"count":"not a number","id":7}`,
	} {
		if got, err := q.OrderKey([]byte(body)); got != "7" || err != nil {
			t.Errorf("%s: got %q, %v", body, got, err)
		}
	}
	if got, err := q.OrderKey([]byte(`{"id":7}`)); !errors.Is(err, wire.ErrInvalid) {
		t.Errorf("without a tag: got %q, %v", got, err)
	}
}

func TestUnreadableOrderKeys(t *testing.T) {
	for _, tc := range []struct{ fields, body, want string }{
		{"id:int", `{"ID":1}`, "id: is required"},
		{"id:int", `{"id":null}`, "id: is null"},
		{"id:int", `{"id":"1"}`, "id: must be an integer"},
		{"id:int", `{"id":1.0}`, "id: must be an integer"},
		{"id:int", `{"id":1,"id":2}`, `"id"`},
		{"id:int32", `{"id":2147483648}`, "id: "},
		{"id:uuid", `{"id":"1"}`, "id: must be a UUID"},
		{"id:int name:string", `{"id":1,"name":""}`, "name: is part of order_by, and must not be empty"},
		{"name:string id:int", `{"name":"a"}`, "id: is required"},
		{"next.id:int", `{"id":1,"next":{}}`, "next.id: is required"},
		{"next.id:int", `{"next":[{"id":1}]}`, "next: must be an object"},
		{"next.id:int", `{"next":{"id":1,"id":2}}`, `"id"`},
		{"id:int", `[{"id":1}]`, "must be an object"},
		{"id:int", `{"id":1`, "JSON"},
		{"id:int", `{"id":1}` + strings.Repeat(" ", 1000), "1000 bytes"},
	} {
		got, err := orderedBy(tc.fields).OrderKey([]byte(tc.body))
		if got != "" || !errors.Is(err, wire.ErrInvalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.40s: got %q, %v; want %q", tc.body, got, err, tc.want)
		}
	}
}

// The sender and the consumer must agree on what a body is about, whatever it holds.
func FuzzAnOrderKeyIsTheKeyOfItsFields(f *testing.F) {
	for _, tc := range scalarVectors {
		f.Add("{" + tc.members + "}")
	}
	q := orderedBy("name:string next.name:string")
	m := message("name next.name", "")
	m.KeyFormat = "{}:{}"
	f.Fuzz(func(t *testing.T, body string) {
		orderKey, orderErr := q.OrderKey([]byte(body))
		if _, identity, err := decode(q, m, body); err == nil && (orderErr != nil || orderKey != identity.Key) {
			t.Errorf("the order key is %q, %v, and the key is %q", orderKey, orderErr, identity.Key)
		}
	})
}
