package wire_test

import (
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/wire"
)

// This file makes messages from text, so that a test can have many versions of one spec.

// An object stands in for any struct.
type object map[string]*any

type boxed[T any] struct{ inner wire.Type[T] }

func box[T any](t wire.Type[T]) wire.Type[any] { return boxed[T]{t} }

func (b boxed[T]) Code(c *wire.Codec, v *any) {
	value, _ := (*v).(T)
	b.inner.Code(c, &value)
	*v = value
}

// structs holds the fields of each struct, as in "city:string zip?:int lines:[]Line parts:{}Line".
type structs map[string]string

func (all structs) fields(name string) wire.Fields[object] {
	return func(o *object, c *wire.Codec) {
		if *o == nil {
			*o = object{}
		}
		for field := range strings.FieldsSeq(all[name]) {
			member, typeName, _ := strings.Cut(field, ":")
			member, optional := strings.CutSuffix(member, "?")
			value := (*o)[member]
			if optional {
				wire.Optional(c, member, &value, all.typeOf(typeName))
			} else {
				if value == nil {
					value = new(any)
				}
				wire.Required(c, member, value, all.typeOf(typeName))
			}
			(*o)[member] = value
		}
	}
}

var scalars = map[string]wire.Type[any]{
	"string": box(wire.String()), "int": box(wire.Int64()), "float": box(wire.Float64()), "uuid": box(wire.UUID()),
	"decimal": box(wire.Decimal[string]()), "timestamp": box(wire.Timestamp()), "json": box(wire.JSON()),
}

func (all structs) typeOf(name string) wire.Type[any] {
	if item, ok := strings.CutPrefix(name, "[]"); ok {
		return box(wire.List(all.typeOf(item)))
	}
	if item, ok := strings.CutPrefix(name, "{}"); ok {
		return box(wire.Map(all.typeOf(item)))
	}
	if scalar := scalars[name]; scalar != nil {
		return scalar
	}
	return box(all.fields(name))
}

// A program has a message whose only field, v, must match. It is of the first release or of today.
type program struct {
	message *wire.Message[object]
	release bool
}

// newProgram takes the type of v, and then structs as in "A = x:int; B = a:A".
func newProgram(spec string, release bool) program {
	typeName, declarations, _ := strings.Cut(spec, ";")
	all := structs{"Message": "v:" + typeName}
	for declaration := range strings.SplitSeq(declarations, ";") {
		name, fields, _ := strings.Cut(declaration, "=")
		all[strings.TrimSpace(name)] = fields
	}
	return program{&wire.Message[object]{Fields: all.fields("Message"), MustMatch: paths("v")}, release}
}

func bodyOf(value string) []byte { return []byte(`{"v":` + value + `}`) }

func (p program) fingerprint(t testing.TB, value string) string {
	t.Helper()
	parsed, err := queue.Parse(bodyOf(value))
	if err != nil {
		t.Fatal(value, err)
	}
	_, identity, err := p.message.Decode(parsed, "id")
	if err != nil {
		t.Fatal(value, err)
	}
	if len(identity.Fingerprint) > 100 {
		t.Fatalf("the fingerprint %s does not fit its column", identity.Fingerprint)
	}
	if p.release {
		return p.message.ShortForm(queue, bodyOf(value))
	}
	return identity.Fingerprint
}

// conflict reports whether p refuses value, given a claim's fingerprint.
func (p program) conflict(t testing.TB, value, stored string) bool {
	t.Helper()
	own := p.fingerprint(t, value)
	if !p.release {
		return p.message.CheckConflict(queue, bodyOf(value), own, stored) != nil
	}
	ownFields, ownValues, _ := strings.Cut(own, ":")
	storedFields, storedValues, _ := strings.Cut(stored, ":")
	return ownFields == storedFields && ownValues != storedValues
}
