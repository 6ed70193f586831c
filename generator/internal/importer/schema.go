package importer

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A converter turns JSON Schemas into shapes, one for each schema however often it is used.
type converter struct {
	resolver
	shapes map[*spec.Node]*shape
}

// parts is a schema with its allOf written out. A later part overrides an earlier one.
type parts []value

func (ps parts) get(key string) value {
	for _, p := range slices.Backward(ps) {
		if p.Get(key) != nil {
			return p.get(key)
		}
	}
	return value{}
}

func (c *converter) flatten(v value, seen map[*spec.Node]bool) (ps parts) {
	if v = c.resolve(v); v.Node == nil || seen[v.Node] {
		return nil
	}
	seen[v.Node] = true
	for _, part := range v.get("allOf").items() {
		ps = append(ps, c.flatten(part, seen)...)
	}
	return append(ps, v)
}

// alternatives returns the choices of a oneOf or an anyOf but for null, and whether that is one.
func (c *converter) alternatives(v value) (choices []value, null bool) {
	for _, choice := range slices.Concat(v.get("oneOf").items(), v.get("anyOf").items()) {
		if c.resolve(choice).Get("type").Text() == "null" {
			null = true
		} else {
			choices = append(choices, choice)
		}
	}
	return choices, null
}

// unwrap passes through references, and through schemas that only make another nullable or describe it.
func (c *converter) unwrap(v value) (_ value, nullable bool) {
	for range 100 {
		nullable = nullable || v.Get("nullable").Text() == "true" || v.Get("x-nullable").Text() == "true"
		if v.Get("$ref").Text() != "" {
			v = c.resolve(v)
			continue
		}
		inner, null := c.alternatives(v)
		if inner, nullable = append(inner, v.get("allOf").items()...), nullable || null; len(inner) != 1 || v.Get("properties") != nil || v.Get("required") != nil {
			break
		}
		v = inner[0]
	}
	return v, nullable
}

var formats = map[string]spec.Kind{
	"date-time": spec.Timestamp, "date": spec.Date, "uuid": spec.UUID, "byte": spec.Bytes, "base64": spec.Bytes, "decimal": spec.Decimal,
}

// shape returns the shape of a schema, and whether the way to it allows null.
func (c *converter) shape(from value) (s *shape, nullable bool) {
	v, nullable := c.unwrap(from)
	if v.Node == nil {
		return &shape{place: from.place(), kind: spec.JSON, nullable: true}, true
	}
	if s = c.shapes[v.Node]; s != nil {
		return s, nullable
	}
	ps := c.flatten(v, map[*spec.Node]bool{})
	s = &shape{place: v.place(), hint: v.name, doc: v.Get("description").Text(), extra: v.Get("x-qgen")}
	if s.extra.Get("name") == nil {
		s.extra = nil // it is a field's
	}
	c.shapes[v.Node] = s

	var types []string
	for _, t := range append(ps.get("type").items(), ps.get("type")) {
		if t.Text() == "null" {
			s.nullable = true
		} else if t.Text() != "" {
			types = append(types, t.Text())
		}
	}
	if types == nil && ps.get("properties").Node != nil {
		types = []string{"object"}
	} else if types == nil && ps.get("items").Node != nil {
		types = []string{"array"}
	}
	values := append(ps.get("enum").items(), ps.get("const"))
	if types == nil && values[0].Is(yaml.ScalarNode) && !plainValue.MatchString(values[0].Text()) && values[0].Text() != "false" {
		types = []string{"string"}
	}
	choices, _ := c.alternatives(v)
	switch s.kind = spec.JSON; {
	case len(types) > 1 || len(choices) > 0 && ps.get("properties").Node == nil && (types == nil || types[0] == "object"):
		c.warnf(s.place, "a spec has no choice between types, so this is json")
		s.nullable = true
	case types == nil:
		s.nullable = ps.get("not").Get("type").Text() != "null"
	default:
		c.fill(s, types[0], ps, values)
	}
	return s, nullable
}

func (c *converter) fill(s *shape, typeName string, ps parts, values []value) {
	switch format := ps.get("format").Text(); typeName {
	case "boolean":
		s.kind = spec.Bool
	case "number":
		s.kind = spec.Float64
		c.bounds(s, ps)
	case "integer":
		s.kind = cmp.Or(map[string]spec.Kind{"int32": spec.Int32}[format], spec.Int64)
		c.bounds(s, ps)
	case "string":
		for _, v := range values {
			if v.Null() && v.Text() != "" && s.extra == nil {
				s.nullable = true
			} else if v.Is(yaml.ScalarNode) && !slices.Contains(s.values, v.Text()) {
				s.values = append(s.values, v.Text())
			}
		}
		if s.kind = cmp.Or(formats[format], formats[ps.get("contentEncoding").Text()], spec.String); s.values != nil || s.extra.Get("enum") != nil {
			s.kind = spec.Enum
		}
		if s.kind == spec.String {
			c.lengths(s, ps, "Length")
			c.pattern(s, ps.get("pattern"))
		}
	case "array":
		s.kind = spec.List
		c.container(s, ps, ps.get("items"), "Items")
	case "object":
		if ps.get("properties").Node != nil || s.extra != nil {
			s.kind = spec.Struct
			c.properties(s, ps)
		} else {
			s.kind = spec.Map
			c.container(s, ps, ps.get("additionalProperties"), "Properties")
		}
	default:
		c.warnf(s.place, "%q is no type of JSON Schema, so this is json", typeName)
	}
}

func (c *converter) container(s *shape, ps parts, item value, counted string) {
	s.item = &shape{place: s.place, kind: spec.JSON}
	if c.lengths(s, ps, counted); item.Is(yaml.SequenceNode) || ps.get("prefixItems").Node != nil {
		c.warnf(s.place, "a spec has no tuples, so these items are json")
	} else if item.Is(yaml.MappingNode) {
		if inner, nullable := c.shape(item); !nullable {
			s.item = inner
		} else if inner.kind != spec.JSON {
			c.warnf(item.place(), "these items can be null, so they are json")
		}
	}
}

func (c *converter) properties(s *shape, ps parts) {
	required, byName := map[string]bool{}, map[string]*field{}
	for _, p := range ps {
		for _, name := range p.Get("required").Items() {
			required[name.Text()] = true
		}
	}
	for _, p := range ps {
		for _, member := range p.get("properties").members() {
			name := member.name
			member.name = ""
			inner, nullable := c.shape(member)
			f := byName[name]
			if f == nil {
				f = &field{member: name}
				byName[name], s.fields = f, append(s.fields, f)
			} else if inner.kind == spec.JSON { // it only adds to what an earlier part said
				continue
			}
			f.shape, f.optional, f.memberDoc = inner, nullable || !required[name], member.Get("description").Text()
			if f.memberExtra = member.Get("x-qgen"); inner.hint == "" && inner.doc == f.memberDoc {
				inner.doc = "" // it is the field's
			}
		}
	}
}

func (c *converter) lengths(s *shape, ps parts, counted string) {
	least := 0
	for _, side := range []string{"min", "max"} {
		if v := ps.get(side + counted); v.Node != nil {
			if n, err := strconv.Atoi(v.Text()); err == nil && least <= n && n <= 8_000_000 {
				s.rules, least = append(s.rules, [2]string{side + "_length", strconv.Itoa(n)}), n
			}
		}
	}
}

func (c *converter) pattern(s *shape, v value) {
	if _, err := regexp.Compile(v.Text()); err != nil {
		c.warnf(v.place(), "Go has no such pattern, so it is left out: %v", err)
	} else if v.Text() != "" {
		s.rules = append(s.rules, [2]string{"pattern", v.Text()})
	}
}

var boundText = regexp.MustCompile(`^-?[0-9.]{1,40}([eE][-+]?[0-9]{1,3})?$`)

// bounds keeps those that narrow the type. For an integer it makes them whole and inclusive.
func (c *converter) bounds(s *shape, ps parts) {
	for i, keys := range [][3]string{{"min", "minimum", "exclusiveMinimum"}, {"max", "maximum", "exclusiveMaximum"}} {
		inward, v, open := int64(1-2*i), ps.get(keys[1]), ps.get(keys[2]).Text() == "true"
		if boundText.MatchString(ps.get(keys[2]).Text()) {
			v, open = ps.get(keys[2]), true
		}
		if !boundText.MatchString(v.Text()) {
			continue
		}
		bound, ok := new(big.Rat).SetString(v.Text())
		if f, err := strconv.ParseFloat(v.Text(), 64); !ok || err != nil {
			continue
		} else if s.kind == spec.Float64 {
			if s.rules = append(s.rules, [2]string{keys[0], strconv.FormatFloat(f, 'g', -1, 64)}); open {
				c.warnf(v.place(), "a spec's bounds are inclusive, so %s itself is allowed too", v.Text())
			}
			continue
		}
		whole := new(big.Int).Quo(bound.Num(), bound.Denom())
		if side := new(big.Rat).SetInt(whole).Cmp(bound); int64(side) == -inward || side == 0 && open {
			whole.Add(whole, big.NewInt(inward))
		}
		bits := map[spec.Kind]int{spec.Int32: 32, spec.Int64: 64}[s.kind]
		if _, err := strconv.ParseInt(new(big.Int).Sub(whole, big.NewInt(inward)).String(), 10, bits); err == nil {
			s.rules = append(s.rules, [2]string{keys[0], whole.String()})
		}
	}
}
