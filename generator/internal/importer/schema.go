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
	shapes, combinations map[*spec.Node]*shape
	expanding            bool // whether the choices of the next schema are being made into messages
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
		if inner, nullable = append(inner, v.get("allOf").items()...), nullable || null; len(inner) != 1 || v.Get("properties") != nil || v.Get("required") != nil || !sameType(v, c.resolve(inner[0])) {
			break
		}
		v = inner[0]
	}
	return v, nullable
}

// sameType reports whether inner says all that outer does of the type.
func sameType(outer, inner value) bool {
	return outer.Get("type") == nil || outer.Get("type").Text() == inner.Get("type").Text()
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
	return c.convert(v, c.flatten(v, map[*spec.Node]bool{}), func(s *shape) { c.shapes[v.Node] = s }), nullable
}

// combined returns the shape of a value that must fit each of several schemas.
func (c *converter) combined(all ...value) *shape {
	var ps parts
	seen := map[*spec.Node]bool{}
	for _, v := range all {
		ps = append(ps, c.flatten(v, seen)...)
	}
	last := c.resolve(all[len(all)-1])
	if s := c.combinations[last.Node]; s != nil && s.converting { // it holds itself
		return s
	}
	return c.convert(last, ps, func(s *shape) { c.combinations[last.Node] = s })
}

// convert makes the shape of v from its parts. It calls remember before it goes into them.
func (c *converter) convert(v value, ps parts, remember func(*shape)) *shape {
	s := &shape{converting: true, place: v.place(), hint: v.name, doc: v.Get("description").Text(), extra: v.Get("x-qgen")}
	if s.extra.Get("name") == nil {
		s.extra = nil // it is a field's
	}
	remember(s)
	defer func() { s.converting = false }()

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
	if first := values[0]; types == nil && first.Is(yaml.ScalarNode) {
		types = []string{"string"}
		if _, err := strconv.ParseInt(first.Text(), 10, 64); err == nil {
			types = []string{"integer"}
		} else if plainValue.MatchString(first.Text()) || first.Text() == "false" {
			types = nil
		}
	}
	choices := c.choices(ps)
	if len(choices) > 0 && ps.get("properties").Node != nil && !c.expanding {
		c.warnf(s.place, "a spec has no choice between types, so only the members that all of these choices share are kept")
	}
	c.expanding = false
	switch s.kind = spec.JSON; {
	case len(types) > 1 || len(choices) > 0 && ps.get("properties").Node == nil && (types == nil || types[0] == "object"):
		c.warnf(s.place, "a spec has no choice between types, so this is json")
		s.nullable = true
	case types == nil:
		s.nullable = ps.get("not").Get("type").Text() != "null"
	default:
		c.fill(s, types[0], ps, values)
	}
	return s
}

func (c *converter) choices(ps parts) (all []value) {
	for _, p := range ps {
		choices, _ := c.alternatives(p)
		all = append(all, choices...)
	}
	return all
}

func (c *converter) fill(s *shape, typeName string, ps parts, values []value) {
	switch format := ps.get("format").Text(); typeName {
	case "boolean":
		s.kind = spec.Bool
	case "number":
		s.kind = spec.Float64
		c.bounds(s, ps)
	case "integer":
		if most, _ := strconv.ParseFloat(ps.get("maximum").Text(), 64); format == "uint64" && (most == 0 || most >= 1<<63) {
			c.warnf(s.place, "a spec has no uint64, so this is json; make it int64 if its values stay below 2^63")
			return
		}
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
	required, byName, said := map[string]bool{}, map[string]*field{}, map[string][]value{}
	for _, p := range ps {
		for _, name := range p.Get("required").Items() {
			required[name.Text()] = true
		}
	}
	for _, p := range ps {
		for _, member := range p.get("properties").members() {
			name := member.name
			member.name = ""
			said[name] = append(said[name], member)
			inner, nullable := c.shape(member)
			f := byName[name]
			if f == nil {
				f = &field{member: name}
				byName[name], s.fields = f, append(s.fields, f)
			} else if inner != f.shape { // it adds to what an earlier part said
				inner = c.combined(said[name]...)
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
