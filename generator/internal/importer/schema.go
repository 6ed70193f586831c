package importer

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/yamltree"
)

// A converter turns JSON Schemas into shapes. A schema has one shape, however often it is used.
type converter struct {
	report *reporter
	refs   *resolver
	shapes map[*yamltree.Node]*shape
	// combined holds the latest result of combine for each schema that came last in its arguments.
	combined map[*yamltree.Node]*shape
}

func newConverter(report *reporter, refs *resolver) *converter {
	return &converter{
		report:   report,
		refs:     refs,
		shapes:   map[*yamltree.Node]*shape{},
		combined: map[*yamltree.Node]*shape{},
	}
}

// merged is several mappings that are read as one, such as a schema with the parts of its allOf.
// A later mapping overrides an earlier one.
type merged []value

func (m merged) get(key string) value {
	for _, part := range slices.Backward(m) {
		if v := part.get(key); v.exists() {
			return v
		}
	}
	return value{}
}

func (m merged) has(key string) bool { return m.get(key).exists() }

// flatten returns schemas with their references followed and each allOf written out.
func (c *converter) flatten(schemas ...value) merged {
	return c.appendFlattened(nil, schemas, map[*yamltree.Node]bool{})
}

func (c *converter) appendFlattened(parts merged, schemas []value, seen map[*yamltree.Node]bool) merged {
	for _, schema := range schemas {
		schema = c.refs.resolve(schema)
		if !schema.exists() || seen[schema.Node] {
			continue
		}
		seen[schema.Node] = true
		parts = c.appendFlattened(parts, schema.get("allOf").items(), seen)
		parts = append(parts, schema)
	}
	return parts
}

// choices returns the choices in each oneOf and anyOf of a schema, except for null. It also reports
// whether null is one of them.
func (c *converter) choices(schema merged) (choices []value, allowsNull bool) {
	for _, part := range schema {
		for _, choice := range slices.Concat(part.get("oneOf").items(), part.get("anyOf").items()) {
			if c.refs.resolve(choice).Get("type").Text() == "null" {
				allowsNull = true
			} else {
				choices = append(choices, choice)
			}
		}
	}
	return choices, allowsNull
}

// unwrap passes through references, and through schemas that only describe another schema or make it
// nullable. It reports whether any schema on the way allows null.
func (c *converter) unwrap(v value) (unwrapped value, nullable bool) {
	for range maxRefChain {
		if v.Get("nullable").Text() == "true" || v.Get("x-nullable").Text() == "true" {
			nullable = true
		}
		if v.Get("$ref").Text() != "" {
			v = c.refs.resolve(v)
			continue
		}

		inner, allowsNull := c.choices(merged{v})
		nullable = nullable || allowsNull
		inner = append(inner, v.get("allOf").items()...)
		if len(inner) != 1 || !c.onlyWraps(v, inner[0]) {
			break
		}
		v = inner[0]
	}
	return v, nullable
}

// onlyWraps reports whether outer adds no members to inner, and names no other type.
func (c *converter) onlyWraps(outer, inner value) bool {
	if outer.Get("properties") != nil || outer.Get("required") != nil {
		return false
	}
	innerType := c.refs.resolve(inner).Get("type").Text()
	return outer.Get("type") == nil || outer.Get("type").Text() == innerType
}

// shapeOf returns the shape of a schema, and whether the way to the schema allows null.
func (c *converter) shapeOf(schema value) (s *shape, nullable bool) {
	v, nullable := c.unwrap(schema)
	if !v.exists() {
		return &shape{place: schema.place(), kind: spec.JSON, nullable: true}, true
	}
	s = c.shapes[v.Node]
	if s == nil {
		s = newShape(v)
		c.shapes[v.Node] = s // This comes first, so that a schema that holds itself finds its shape.
		c.convert(s, c.flatten(v), warnOfChoices)
	}
	return s, nullable
}

// combine returns the shape of a value that must fit each of several schemas.
func (c *converter) combine(mode choiceMode, schemas ...value) *shape {
	parts := c.flatten(schemas...)
	last := c.refs.resolve(schemas[len(schemas)-1])
	if s := c.combined[last.Node]; s != nil && s.beingConverted {
		return s // The combination holds itself.
	}
	s := newShape(last)
	c.combined[last.Node] = s
	c.convert(s, parts, mode)
	return s
}

// newShape returns the shape of a schema, with all that does not depend on its type.
func newShape(schema value) *shape {
	s := &shape{
		place:    schema.place(),
		kind:     spec.JSON,
		nameHint: schema.name,
		doc:      schema.Get("description").Text(),
	}
	// An x-qgen without a name belongs to the field that has this schema, and not to a type.
	if extension := schema.Get(extensionKey); extension.Get("name") != nil {
		s.extension = extension
	}
	return s
}

// A choiceMode says what becomes of the oneOf or anyOf of a schema that also has members of its own.
type choiceMode int

const (
	warnOfChoices      choiceMode = iota // the choices are dropped, with a warning
	choicesAreMessages                   // the caller makes a message of each choice
)

// convert sets the kind of s, and all that belongs to that kind.
func (c *converter) convert(s *shape, schema merged, mode choiceMode) {
	s.beingConverted = true
	defer func() { s.beingConverted = false }()

	types, allowsNull := typesOf(schema)
	s.nullable = allowsNull
	choices, _ := c.choices(schema)
	hasProperties := schema.has("properties")
	if len(choices) > 0 && hasProperties && mode == warnOfChoices {
		c.report.warnf(s.place,
			"a spec has no choice between types, so only the members that all of these choices share are kept")
	}

	isOnlyChoices := len(choices) > 0 && !hasProperties && (types == nil || types[0] == "object")
	switch {
	case len(types) > 1 || isOnlyChoices:
		c.report.warnf(s.place, "a spec has no choice between types, so this is json")
		s.nullable = true
	case types == nil:
		s.nullable = schema.get("not").Get("type").Text() != "null"
	default:
		c.convertType(s, types[0], schema)
	}
}

// typesOf returns the types that a schema allows, except for null, and whether it allows null.
// For a schema that names no type, it infers one from the other keywords if it can.
func typesOf(schema merged) (types []string, allowsNull bool) {
	stated := schema.get("type") // one type, or a list of them
	for _, t := range append(stated.items(), stated) {
		if t.Text() == "null" {
			allowsNull = true
		} else if t.Text() != "" {
			types = append(types, t.Text())
		}
	}
	if types == nil {
		if inferred := inferType(schema); inferred != "" {
			types = []string{inferred}
		}
	}
	return types, allowsNull
}

func inferType(schema merged) string {
	first := listedValues(schema)[0]
	_, notInteger := strconv.ParseInt(first.Text(), 10, 64)
	switch {
	case schema.has("properties"):
		return "object"
	case schema.has("items"):
		return "array"
	case !first.IsScalar():
		return ""
	case notInteger == nil:
		return "integer"
	case trueOrNumber.MatchString(first.Text()) || first.Text() == "false":
		return ""
	}
	return "string"
}

// listedValues returns the values of a schema's enum, and then its const, which may be absent.
func listedValues(schema merged) []value {
	return append(schema.get("enum").items(), schema.get("const"))
}

func (c *converter) convertType(s *shape, typeName string, schema merged) {
	switch typeName {
	case "boolean":
		s.kind = spec.Bool
	case "number":
		s.kind = spec.Float64
		c.addBounds(s, schema)
	case "integer":
		c.convertInteger(s, schema)
	case "string":
		c.convertString(s, schema)
	case "array":
		s.kind = spec.List
		addLengths(s, schema, "minItems", "maxItems")
		c.convertItems(s, schema, schema.get("items"))
	case "object":
		if schema.has("properties") || s.extension != nil {
			s.kind = spec.Struct
			c.convertProperties(s, schema)
		} else {
			s.kind = spec.Map
			addLengths(s, schema, "minProperties", "maxProperties")
			c.convertItems(s, schema, schema.get("additionalProperties"))
		}
	default:
		c.report.warnf(s.place, "%q is no type of JSON Schema, so this is json", typeName)
	}
}

func (c *converter) convertInteger(s *shape, schema merged) {
	format := schema.get("format").Text()
	maximum, _ := strconv.ParseFloat(schema.get("maximum").Text(), 64) // It is 0 if there is none.
	if format == "uint64" && (maximum == 0 || maximum >= 1<<63) {
		c.report.warnf(s.place, "a spec has no uint64, so this is json; make it int64 if its values stay below 2^63")
		return
	}
	s.kind = spec.Int64
	if format == "int32" {
		s.kind = spec.Int32
	}
	c.addBounds(s, schema)
}

// stringFormats maps a string's format or contentEncoding to its kind.
var stringFormats = map[string]spec.Kind{
	"date-time": spec.Timestamp,
	"date":      spec.Date,
	"uuid":      spec.UUID,
	"byte":      spec.Bytes,
	"base64":    spec.Bytes,
	"decimal":   spec.Decimal,
}

func (c *converter) convertString(s *shape, schema merged) {
	for _, v := range listedValues(schema) {
		if v.IsNull() && !v.IsBlank() && s.extension == nil {
			s.nullable = true
		} else if v.IsScalar() && !slices.Contains(s.values, v.Text()) {
			s.values = append(s.values, v.Text())
		}
	}
	if s.values != nil || s.extension.Get("enum") != nil {
		s.kind = spec.Enum
		return
	}

	format, encoding := schema.get("format").Text(), schema.get("contentEncoding").Text()
	s.kind = cmp.Or(stringFormats[format], stringFormats[encoding], spec.String)
	if s.kind == spec.String {
		addLengths(s, schema, "minLength", "maxLength")
		c.addPattern(s, schema.get("pattern"))
	}
}

// convertItems sets the item of a list or a map. It is json unless a spec can express the item's schema.
func (c *converter) convertItems(s *shape, schema merged, item value) {
	s.item = &shape{place: s.place, kind: spec.JSON}
	if item.IsList() || schema.has("prefixItems") {
		c.report.warnf(s.place, "a spec has no tuples, so these items are json")
		return
	}
	if !item.IsMapping() {
		return
	}
	itemShape, nullable := c.shapeOf(item)
	if !nullable {
		s.item = itemShape
	} else if itemShape.kind != spec.JSON {
		c.report.warnf(item.place(), "these items can be null, so they are json")
	}
}

func (c *converter) convertProperties(s *shape, schema merged) {
	required := map[string]bool{}
	var properties []value
	for _, part := range schema {
		for _, name := range part.Get("required").Items() {
			required[name.Text()] = true
		}
		properties = append(properties, part.get("properties").members()...)
	}

	fields := map[string]*field{}
	schemasOf := map[string][]value{} // Several parts of an allOf can describe the same member.
	for _, property := range properties {
		name := property.name
		property.name = "" // The member's name is not a name of its type.
		schemasOf[name] = append(schemasOf[name], property)

		fieldShape, nullable := c.shapeOf(property)
		f := fields[name]
		if f == nil {
			f = &field{name: name}
			fields[name] = f
			s.fields = append(s.fields, f)
		} else if fieldShape != f.shape {
			fieldShape = c.combine(warnOfChoices, schemasOf[name]...)
		}

		f.shape = fieldShape
		f.optional = nullable || !required[name]
		f.doc = property.Get("description").Text()
		f.extension = property.Get(extensionKey)
		if fieldShape.nameHint == "" && fieldShape.doc == f.doc {
			fieldShape.doc = "" // The description belongs to the field, so its type does not repeat it.
		}
	}
}
