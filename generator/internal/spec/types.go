package spec

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var scalars = []Kind{String, Bool, Int32, Int64, Float64, Decimal, UUID, Timestamp, Date, Bytes, JSON}

// declareTypes makes the names known, so that fields can refer to types in any order.
func (l *loader) declareTypes(docs table[typeDoc]) (types []*Named) {
	for _, kind := range scalars {
		l.typeNames = append(l.typeNames, string(kind))
	}
	for _, e := range docs {
		t := &Named{Decl: l.decl(e.Pos, "type", e.name, TypeName(e.name), &e.value.declDoc), Open: e.value.Open}
		if slices.Contains(scalars, Kind(e.name)) || strings.ContainsAny(e.name, "<>") || e.name != strings.TrimSpace(e.name) {
			l.errorf(e.Pos, "%s cannot be the name of a type, as a field would not find it; rename it", quote(e.name))
		}
		if e.value.has("enum") {
			t.Enum = []Decl{}
		}
		l.reserve(l.global, "type", t.Decl, "%")
		l.types[e.name], l.typeNames = t, append(l.typeNames, e.name)
		types = append(types, t)
	}
	return types
}

func (l *loader) defineType(t *Named, e entry[typeDoc]) {
	switch doc := &e.value; {
	case !e.ok:
	case doc.has("enum") == doc.has("fields"):
		l.errorf(t.Pos, "the type %s needs either fields or enum", quote(t.Name))
	case doc.has("enum"):
		l.defineEnum(t, doc)
	default:
		if doc.has("open") {
			l.errorf(doc.at("open"), "open is for enums; a struct always ignores unknown members, so remove it")
		}
		t.Fields = l.fields(doc.Fields)
	}
}

func (l *loader) defineEnum(t *Named, doc *typeDoc) {
	if list := doc.node.get("enum"); list.flow && len(list.items) == 0 && len(list.members) == 0 {
		l.errorf(list.Pos, "the enum %s needs a value", quote(t.Name))
	}
	seen := map[string]Pos{}
	for _, v := range doc.Enum {
		at := v.at("value")
		if first, twice := seen[v.Value]; twice {
			l.errorf(at, "the value %s appears twice, here and at line %d; remove one", quote(v.Value), first.Line)
			continue
		}
		seen[v.Value] = at
		if value := v.node.get("value"); value != nil && value.null {
			l.warnf("null-in-enum", at, "this value of the enum %s is the string %s, and not JSON's null; "+
				"quote it if that is meant, or else remove it and make the field optional", quote(t.Name), quote(v.Value))
		}
		if t.GoName == "" || !v.has("value") {
			t.Enum = append(t.Enum, Decl{Name: v.Value})
			continue
		}
		// A constant always starts with its type's name, also one with a go_name.
		derived := Pascal(v.Value)
		if derived != "" {
			derived = t.GoName + derived
		}
		d := l.decl(at, "enum value", v.Value, derived, &v.declDoc)
		if v.has("go_name") && d.GoName != "" && !strings.HasPrefix(d.GoName, t.GoName) {
			d.GoName = t.GoName + d.GoName
		}
		l.reserve(l.global, "enum value", d, "%")
		t.Enum = append(t.Enum, d)
	}
}

func (l *loader) fields(docs table[fieldDoc]) (fields []*Field) {
	method := Origin{What: "a generated method"}
	names := scope{"Validate": method, "MarshalJSON": method, "UnmarshalJSON": method}
	for _, e := range docs {
		doc := &e.value
		f := &Field{Decl: l.decl(e.Pos, "field", e.name, Pascal(e.name), &doc.declDoc), Optional: doc.Optional}
		l.reserve(names, "field", f.Decl, "%")
		if n := doc.node.get("type"); n != nil && n.items == nil && n.members == nil {
			f.Type = l.parseType(n.Pos, doc.Type, 0)
		}
		if f.Type != nil {
			l.bounds(f, doc)
			l.lengths(f, doc)
			l.pattern(f, doc)
		}
		fields = append(fields, f)
	}
	return fields
}

const maxTypeDepth = 8

// parseType returns nil after a finding.
func (l *loader) parseType(at Pos, text string, depth int) *Type {
	text = strings.TrimSpace(text)
	if named := l.types[text]; named != nil {
		if named.Enum != nil {
			return &Type{Kind: Enum, Named: named}
		}
		return &Type{Kind: Struct, Named: named}
	}
	if slices.Contains(scalars, Kind(text)) {
		return &Type{Kind: Kind(text)}
	}
	outer, inner, _ := strings.Cut(text, "<")
	inner, closed := strings.CutSuffix(inner, ">")
	switch kind := Kind(strings.TrimSpace(outer)); {
	case !closed || kind != List && kind != Map:
		l.errorf(at, "unknown type %s; %s", quote(text), l.typeHint(text))
	case depth >= maxTypeDepth:
		l.errorf(at, "lists and maps nest deeper than the limit of %d; name a struct in between", maxTypeDepth)
	default:
		if item := l.parseType(at, inner, depth+1); item != nil {
			return &Type{Kind: kind, Item: item}
		}
	}
	return nil
}

// applies reports whether the field has a rule, and may have it.
func (l *loader) applies(f *Field, doc *fieldDoc, rule, hint string, kinds ...Kind) bool {
	if doc.has(rule) && !slices.Contains(kinds, f.Type.Kind) {
		l.errorf(doc.at(rule), "%s does not apply to the type %s; %s", rule, f.Type, hint)
		return false
	}
	return doc.has(rule)
}

func (l *loader) bounds(f *Field, doc *fieldDoc) {
	bound := func(rule string, value *numeral) string {
		if !l.applies(f, doc, rule, "it is for numbers, and "+rule+"_length for strings and lists", Int32, Int64, Float64, Decimal) || value == nil {
			return ""
		}
		text, ok := literal(f.Type.Kind, *value)
		if !ok {
			l.errorf(doc.at(rule), "%s is not a value of the type %s; change one of them", *value, f.Type)
			return ""
		}
		return text
	}
	f.Min, f.Max = bound("min", doc.Min), bound("max", doc.Max)
	if f.Min != "" && f.Max != "" && doc.Min.rat().Cmp(doc.Max.rat()) > 0 {
		l.errorf(doc.at("min"), "min is above max, so no value is valid; swap them")
	}
}

// literal returns the one spelling of a bound for a type, and whether the type has such a value.
func literal(kind Kind, value numeral) (string, bool) {
	r := value.rat()
	switch kind {
	case Decimal:
		digits, _ := r.FloatPrec()
		return r.FloatString(digits), true
	case Float64:
		f, _ := r.Float64()
		return strconv.FormatFloat(f, 'g', -1, 64), !math.IsInf(f, 0)
	case Int32:
		_, err := strconv.ParseInt(r.RatString(), 10, 32)
		return r.RatString(), err == nil
	default:
		return r.RatString(), r.IsInt() && r.Num().IsInt64()
	}
}

func (l *loader) lengths(f *Field, doc *fieldDoc) {
	const hint = "it is for strings, bytes, lists and maps"
	if l.applies(f, doc, "min_length", hint, String, Bytes, List, Map) {
		f.MinLength = doc.MinLength
	}
	if l.applies(f, doc, "max_length", hint, String, Bytes, List, Map) {
		f.MaxLength = doc.MaxLength
	}
	if f.MinLength != nil && f.MaxLength != nil && *f.MinLength > *f.MaxLength {
		l.errorf(doc.at("min_length"), "min_length is above max_length, so no value is valid; swap them")
	}
}

func (l *loader) pattern(f *Field, doc *fieldDoc) {
	if !l.applies(f, doc, "pattern", "it is for strings", String) {
		return
	}
	f.Pattern = doc.Pattern
	if _, err := regexp.Compile(doc.Pattern); err != nil {
		l.errorf(doc.at("pattern"), "%v; a pattern has Go's syntax, without look-arounds or back-references", err)
	}
}

// maxInline bounds the values that a struct holds without a pointer. Types that each hold the
// next one twice would soon be too large to compile.
const maxInline = 10_000

// checkSizes refuses structs that hold themselves, or too much, through required fields.
func (l *loader) checkSizes(s *Spec) {
	const visiting = -1
	sizes := map[*Named]int{}
	var size func(t *Named) int
	size = func(t *Named) int {
		if n, known := sizes[t]; known {
			return n
		}
		sizes[t] = visiting
		total := 0
		for _, f := range t.Fields {
			total++
			if f.Type == nil || f.Type.Kind != Struct || f.Optional {
				continue
			}
			if n := size(f.Type.Named); n != visiting {
				total += n
			} else {
				l.errorf(f.Pos, "the type %s holds itself through the field %s, without end; make the field optional, or a list", quote(f.Type.Named.Name), quote(f.Name))
			}
		}
		if total > maxInline {
			l.errorf(t.Pos, "%s holds more than the limit of %d fields, those of required structs included; make some optional", quote(t.Name), maxInline)
			total = 0
		}
		sizes[t] = total
		return total
	}
	for _, t := range s.Types {
		size(t)
	}
	for _, m := range s.Messages {
		size(m.Named)
	}
}
