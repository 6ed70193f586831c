package spec

import (
	"encoding/json"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of a spec file. It accepts whatever the loader does. The loader
// refuses more, as a schema cannot tell whether a name refers to anything.
func Schema() ([]byte, error) {
	r := jsonschema.Reflector{Anonymous: true, DoNotReference: true}
	s := r.Reflect(specDoc{})
	s.Title = "qgen spec"
	s.PatternProperties = map[string]*jsonschema.Schema{"^" + extensionPrefix: jsonschema.TrueSchema}
	loosen(s)
	text, err := json.MarshalIndent(s, "", "  ")
	return append(text, '\n'), err
}

// loosen lets a value be quoted or bare, and a mapping be empty, as the loader does.
func loosen(s *jsonschema.Schema) {
	if s == nil || s == jsonschema.FalseSchema {
		return
	}
	for pair := s.Properties.Oldest(); pair != nil; pair = pair.Next() {
		loosen(pair.Value)
	}
	for _, child := range append([]*jsonschema.Schema{s.Items, s.AdditionalProperties}, s.AnyOf...) {
		loosen(child)
	}
	switch s.Type {
	case "integer":
		s.Pattern = wholeNumber.String()
		setTypes(s, "integer", "string")
	case "number":
		s.Pattern = number.String()
		setTypes(s, "number", "string")
	case "boolean":
		s.Pattern = "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"
		setTypes(s, "boolean", "string")
	case "string":
		if s.Enum == nil && s.Pattern == "" {
			setTypes(s, "string", "number", "boolean", "null")
		}
	case "object":
		if len(s.Required) == 0 {
			setTypes(s, "object", "null")
		}
	}
}

func setTypes(s *jsonschema.Schema, types ...string) *jsonschema.Schema {
	s.Type, s.Extras = "", map[string]any{"type": types}
	return s
}

func (table[T]) JSONSchemaAlias() any { return map[string]T{} }

func (fieldList) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: &jsonschema.Schema{Type: "string"}}, {Type: "string"}}}
}

func (numeral) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "number"} }

func (period) JSONSchema() *jsonschema.Schema {
	return setTypes(&jsonschema.Schema{Pattern: durationText.String(), Minimum: "0"}, "string", "number")
}

func (rate) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Pattern: rateText.String()}
}

func (fieldDoc) JSONSchemaExtend(s *jsonschema.Schema) {
	short := &jsonschema.Schema{Type: "string"}
	for _, kind := range scalars {
		short.Examples = append(short.Examples, kind)
	}
	allowShorthand(s, short)
}

func (enumValueDoc) JSONSchemaExtend(s *jsonschema.Schema) {
	allowShorthand(s, &jsonschema.Schema{Type: "string"})
}

func allowShorthand(s, short *jsonschema.Schema) {
	long := *s
	*s = jsonschema.Schema{AnyOf: []*jsonschema.Schema{short, &long}}
}

func (typeDoc) JSONSchemaExtend(s *jsonschema.Schema) { requireOne(s, "fields", "enum") }

func (queueDoc) JSONSchemaExtend(s *jsonschema.Schema) {
	requireOne(s, "message", "messages")
	s.DependentRequired = map[string][]string{"messages": {"discriminator"}, "discriminator": {"messages"}}
}

func requireOne(s *jsonschema.Schema, a, b string) {
	s.OneOf = []*jsonschema.Schema{{Required: []string{a}}, {Required: []string{b}}}
}
