// Package export writes a spec as a contract for other tools and for people.
package export

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

type schema = jsonschema.Schema

// Mark is in each exported file, so that qgen replaces no other.
const Mark = "Exported by qgen. DO NOT EDIT."

// JSONSchema returns the schema of the bodies on a queue.
func JSONSchema(q *spec.Queue) ([]byte, error) {
	defs := jsonschema.Definitions{}
	var w schemas
	w.ref = func(t *spec.Named) string {
		if _, started := defs[t.GoName]; !started {
			defs[t.GoName] = nil
			defs[t.GoName] = w.named(t)
		}
		return "#/$defs/" + t.GoName
	}
	root := &schema{Version: jsonschema.Version, Comments: Mark, Title: q.Name, Description: q.Doc, Definitions: defs}
	for _, r := range q.Routes {
		if body := w.body(q, r.Message, r.Tags); q.Discriminator == "" {
			root.AllOf = body.AllOf
		} else {
			root.OneOf = append(root.OneOf, body)
		}
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// schemas makes schemas that are valid in draft 7, which AsyncAPI uses, and in 2020-12.
type schemas struct {
	ref func(*spec.Named) string
	// extend says to add what a schema cannot hold, as x-qgen, in the words of a spec.
	extend bool
}

func (w schemas) note(s *schema, key string, value any) {
	if !w.extend {
		return
	}
	if s.Extras == nil {
		s.Extras = map[string]any{"x-qgen": map[string]any{}}
	}
	s.Extras["x-qgen"].(map[string]any)[key] = value
}

func withMember(name string, value *schema) *schema {
	s := &schema{Type: "object", Properties: jsonschema.NewProperties(), Required: []string{name}}
	s.Properties.Set(name, value)
	return s
}

// body adds to a message's schema what its queue and its key ask for.
func (w schemas) body(q *spec.Queue, m *spec.Message, tags []string) *schema {
	s := &schema{AllOf: []*schema{{Ref: w.ref(m.Named)}}}
	if q.Discriminator != "" {
		tag := &schema{Type: "string"}
		for _, each := range tags {
			tag.Enum = append(tag.Enum, each)
		}
		s.AllOf = append(s.AllOf, withMember(q.Discriminator, tag))
	}
	for _, path := range m.Key {
		if kind := path.Last().Type.Kind; kind == spec.String || kind == spec.Enum || kind == spec.Bytes {
			rule := &schema{Type: "string", MinLength: new(uint64(1))}
			for _, f := range slices.Backward(path) {
				rule = withMember(f.Name, rule)
			}
			s.AllOf = append(s.AllOf, rule)
		}
	}
	return s
}

func (w schemas) named(t *spec.Named) *schema {
	s := &schema{Type: "string", Description: t.Doc}
	if w.note(s, "name", t.Name); t.GoName != spec.TypeName(t.Name) {
		w.note(s, "go_name", t.GoName)
	}
	if t.Enum != nil {
		w.enum(s, t)
		return s
	}
	s.Type, s.Properties = "object", jsonschema.NewProperties()
	for _, f := range t.Fields {
		if s.Properties.Set(f.Name, w.field(f)); !f.Optional {
			s.Required = append(s.Required, f.Name)
		}
	}
	return s
}

func (w schemas) enum(s *schema, t *spec.Named) {
	var inSpec []any
	plain := true
	for _, v := range t.Enum {
		s.Enum = append(s.Enum, v.Name)
		if spec.Pascal(v.Name) != "" && v.GoName == t.GoName+spec.Pascal(v.Name) && v.Doc == "" {
			inSpec = append(inSpec, v.Name)
		} else {
			inSpec, plain = append(inSpec, map[string]string{"value": v.Name, "go_name": v.GoName, "doc": v.Doc}), false
		}
	}
	if t.Open {
		s.Enum, s.Examples = nil, s.Enum
		w.note(s, "open", true)
	}
	if t.Open || !plain {
		w.note(s, "enum", inSpec)
	}
}

func (w schemas) field(f *spec.Field) *schema {
	s := w.value(f.Type, f)
	switch null := (&schema{Type: "null"}); {
	case f.Type.Kind == spec.JSON && !f.Optional:
		s.Not = null
	case f.Type.Kind != spec.JSON && f.Optional:
		inner := s
		s = &schema{AnyOf: []*schema{inner, null}, Extras: inner.Extras}
		inner.Extras = nil
	case s.Ref != "" && (f.Doc != "" || f.GoName != spec.Pascal(f.Name)): // draft 7 ignores what stands beside $ref
		s = &schema{AllOf: []*schema{s}}
	}
	if s.Description = f.Doc; f.GoName != spec.Pascal(f.Name) {
		w.note(s, "go_name", f.GoName)
	}
	return s
}

const datePattern = `[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])`

// A validator need not check a format, so each has a pattern too.
var scalars = map[spec.Kind]schema{
	spec.String:  {Type: "string"},
	spec.Bool:    {Type: "boolean"},
	spec.Int32:   {Type: "integer", Format: "int32", Minimum: "-2147483648", Maximum: "2147483647"},
	spec.Int64:   {Type: "integer", Format: "int64", Minimum: "-9223372036854775808", Maximum: "9223372036854775807"},
	spec.Float64: {Type: "number", Format: "double"},
	spec.Decimal: {Type: "string", Format: "decimal", Pattern: `^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`},
	spec.UUID:    {Type: "string", Format: "uuid", Pattern: `^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`},
	spec.Date:    {Type: "string", Format: "date", Pattern: "^" + datePattern + "$"},
	spec.Bytes:   {Type: "string", Format: "byte", Pattern: `^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`},
	spec.Timestamp: {
		Type: "string", Format: "date-time",
		Pattern: "^" + datePattern + `[Tt]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9}0*)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`,
	},
}

// value returns the schema of t, with the rules of f.
func (w schemas) value(t *spec.Type, f *spec.Field) *schema {
	s := new(scalars[t.Kind])
	count := func(n *int) *uint64 {
		if n == nil {
			return nil
		}
		return new(uint64(*n))
	}
	least, most := count(f.MinLength), count(f.MaxLength)
	switch t.Kind {
	case spec.Enum, spec.Struct:
		s.Ref = w.ref(t.Named)
	case spec.List:
		s.Type, s.Items, s.MinItems, s.MaxItems = "array", w.value(t.Item, &spec.Field{}), least, most
	case spec.Map:
		s.Type, s.AdditionalProperties, s.MinProperties, s.MaxProperties = "object", w.value(t.Item, &spec.Field{}), least, most
	case spec.String:
		s.Pattern, s.MinLength, s.MaxLength = f.Pattern, least, most
	case spec.Bytes:
		for key, n := range map[string]*uint64{"min_length": least, "max_length": most} {
			if n != nil {
				w.note(s, key, *n)
			}
		}
	case spec.JSON:
		s.Comments = "any value"
	default:
		// An import takes a type's own range for no bound, so one that the spec states is noted.
		for key, bound := range map[string]string{"min": f.Min, "max": f.Max} {
			if bound != "" && (t.Kind == spec.Decimal || bound == string(s.Minimum) || bound == string(s.Maximum)) {
				w.note(s, key, bound)
			}
		}
		if t.Kind != spec.Decimal {
			s.Minimum, s.Maximum = cmp.Or(json.Number(f.Min), s.Minimum), cmp.Or(json.Number(f.Max), s.Maximum)
		}
	}
	return s
}
