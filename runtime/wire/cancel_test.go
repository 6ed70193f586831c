package wire_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/wire"
)

type shelf struct {
	Row  int64
	Name string
}

type restock struct {
	Kind  string
	Shelf shelf
	Store string
}

var restockMessage = &wire.Message[restock]{
	Name: "Restock",
	Key:  []wire.Path{{"store"}, {"shelf", "row"}},
	Fields: func(m *restock, c *wire.Codec) {
		wire.Required(c, "kind", &m.Kind, wire.String())
		wire.Required(c, "shelf", &m.Shelf, wire.Struct(func(s *shelf, c *wire.Codec) {
			wire.Required(c, "name", &s.Name, wire.String())
			wire.Required(c, "row", &s.Row, wire.Int64())
		}))
		wire.Required(c, "store", &m.Store, wire.String())
	},
}

var restocks = &wire.Queue{
	Name: "restocks", MaxMessageSize: 1000, Discriminator: "kind",
	Tags:     map[string][]string{"Other": {"other"}, "Restock": {"full", "part"}},
	Messages: []wire.KeyReader{&wire.Message[restock]{Name: "Other"}, restockMessage},
}

func TestAKeyIsMadeOfItsFieldsAlone(t *testing.T) {
	valid := restock{Kind: "part", Store: "a b", Shelf: shelf{Row: 7}}
	want, err := restockMessage.KeyOf(restocks, valid)
	if err != nil {
		t.Fatal(err)
	}

	invalid := valid
	invalid.Shelf.Name = "\xff"
	if got, err := restockMessage.CancelKey(restocks, invalid); got != want || err != nil {
		t.Errorf("CancelKey returned %q and %v, want %q", got, err, want)
	}
	body := `{"store": "a\u0020b", "shelf": {"row": 7, "name": []}, "kind": "part"}`
	if got, err := restocks.ReadKey([]byte(body)); got != want || err != nil {
		t.Errorf("ReadKey returned %q and %v, want %q", got, err, want)
	}

	invalid.Kind = ""
	if _, err := restockMessage.CancelKey(restocks, invalid); !errors.Is(err, wire.ErrInvalid) {
		t.Errorf("CancelKey without the tag returned %v", err)
	}
}

func TestAKeyThatCannotBeRead(t *testing.T) {
	for body, want := range map[string]string{
		`[]`:                             "object",
		`{"kind": "new"}`:                "unknown tag",
		`{"kind": "full", "store": "a"}`: "shelf: is required",
		`{"kind": "full", "store": "a", "shelf": {"row": "7"}}`: "shelf.row",
		`{"kind": "full", "store": "", "shelf": {"row": 7}}`:    "must not be empty",
	} {
		if _, err := restocks.ReadKey([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", body, err, want)
		}
	}
}
