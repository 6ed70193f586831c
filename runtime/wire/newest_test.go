package wire_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/wire"
)

// newestWins returns a queue with newest_wins. The fields under by have the form that scalarsAt reads.
func newestWins(by, version string) *wire.Queue {
	return &wire.Queue{
		Name:           "q",
		MaxMessageSize: 1000,
		NewestWins:     &wire.NewestWins{By: scalarsAt(by), Version: paths(version)[0]},
	}
}

func TestEntityVectors(t *testing.T) {
	for _, tc := range scalarVectors {
		_, got, err := decode(newestWins(tc.fields, "id"), message("id", ""), "{"+tc.members+"}")
		if got.Entity != tc.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tc.members, got.Entity, err, tc.want)
		}
	}
}

// Stored marks depend on these vectors. None may ever change. Each list is in ascending order of its values.
func TestVersionVectors(t *testing.T) {
	for field, vectors := range map[string][]struct{ value, want string }{
		"next.id": {
			{`-9223372036854775808`, "000000000000000000000000"},
			{`-1`, "7fffffffffffffff00000000"},
			{`0`, "800000000000000000000000"},
			{`9`, "800000000000000900000000"},
			{`10`, "800000000000000a00000000"},
			{`9007199254740993`, "802000000000000100000000"},
			{`9223372036854775807`, "ffffffffffffffff00000000"},
		},
		"count": {{`7`, "800000000000000700000000"}, {`2147483647`, "800000007fffffff00000000"}},
		"at": {
			{`"0001-01-01T00:00:00Z"`, "7ffffff1886e090000000000"},
			{`"1969-12-31T23:59:59.999999999Z"`, "7fffffffffffffff3b9ac9ff"},
			{`"1970-01-01T01:00:00+01:00"`, "800000000000000000000000"},
			{`"2026-01-01T00:00:00Z"`, "800000006955b90000000000"},
			{`"2026-01-01T00:00:00.000000001Z"`, "800000006955b90000000001"},
			{`"2025-12-31T19:00:00.50-05:00"`, "800000006955b9001dcd6500"},
			{`"9999-12-31T23:59:59Z"`, "8000003afff4417f00000000"},
		},
	} {
		previous := ""
		for _, tc := range vectors {
			member := `"` + field + `":` + tc.value
			if field == "next.id" {
				member = `"next":{"id":` + tc.value + `}`
			}
			_, got, err := decode(newestWins("id:int", field), message("id", ""), `{"id":1,`+member+`}`)
			if got.Version != tc.want || got.Version <= previous || err != nil {
				t.Errorf("%s: got %q, %v; want %q, which is above %q", member, got.Version, err, tc.want, previous)
			}
			previous = got.Version
		}
	}
}

func TestNewestWinsChangesNothingElseOfAMessage(t *testing.T) {
	const body = `{"id":1,"name":"a","count":2,"next":{"id":3}}`
	m := message("next.id", "next count")
	_, plain, err := decode(queue, m, body)
	if err != nil || plain.Entity != "" || plain.Version != "" {
		t.Fatalf("without newest_wins: got %+v, %v", plain, err)
	}

	want := plain
	want.Entity = "a"
	want.Version = "800000000000000200000000"
	v, got, err := decode(newestWins("name:string", "count"), m, body)
	if got != want || err != nil || *v.Name != "a" || *v.Count != 2 {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestAnUnknownEnumValueKeepsItsEntity(t *testing.T) {
	_, got, err := decode(newestWins("color:string", "id"), message("id", ""), `{"id":1,"color":"blue"}`)
	if err == nil || !strings.Contains(err.Error(), `"blue"`) || got.Entity != "blue" || got.Key != "q:1" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnEmptyEntityIsRefusedOnBothSides(t *testing.T) {
	const want = "name: is part of the entity of newest_wins, and must not be empty"
	q := newestWins("name:string", "id")
	m := message("id", "")
	_, _, decodeErr := decode(q, m, `{"id":1,"name":""}`)
	_, encodeErr := m.Encode(q, sample{ID: 1, Name: new("")})
	for _, err := range []error{decodeErr, encodeErr} {
		if !errors.Is(err, wire.ErrInvalid) || err.Error() != want {
			t.Errorf("got %v", err)
		}
	}
}
