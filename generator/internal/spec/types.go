package spec

import (
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/yamltree"
)

// declareTypes makes the names of the types known. defineType fills each of them in later.
func (l *loader) declareTypes(docs table[typeDoc]) []*Named {
	for _, kind := range scalarKinds {
		l.typeNames = append(l.typeNames, string(kind))
	}

	var types []*Named
	for _, entry := range docs {
		name, doc := entry.name, &entry.value
		isScalar := slices.Contains(scalarKinds, Kind(name))
		if isScalar || strings.ContainsAny(name, "<>") || name != strings.TrimSpace(name) {
			l.errorf(entry.namePos, "%s cannot be the name of a type, as a field would not find it; rename it",
				quote(name))
		}

		t := &Named{Decl: newDecl(entry.namePos, name, &doc.declDoc), Open: doc.Open}
		if doc.has("enum") {
			t.Enum = []Decl{} // Not nil, so that fields see that the type is an enum.
		}
		l.types[name] = t
		l.typeNames = append(l.typeNames, name)
		types = append(types, t)
	}
	return types
}

func (l *loader) defineType(t *Named, doc *typeDoc) {
	switch {
	case doc.has("enum") == doc.has("fields"):
		l.errorf(t.Pos, "the type %s needs either fields or enum", quote(t.Name))
	case doc.has("enum"):
		l.defineEnum(t, doc)
	default:
		if doc.has("open") {
			l.errorf(doc.pos("open"), "open is for enums; a struct always ignores unknown members, so remove it")
		}
		t.Fields = l.buildFields(doc.Fields)
	}
}

func (l *loader) defineEnum(t *Named, doc *typeDoc) {
	if list := doc.node.Get("enum"); list.IsFlow() && isEmpty(list) {
		l.errorf(list.Pos, "the enum %s needs a value", quote(t.Name))
	}

	seen := map[string]Pos{}
	for _, v := range doc.Enum {
		at := v.pos("value")
		if first, repeated := seen[v.Value]; repeated {
			l.errorf(at, "the value %s appears twice, here and at line %d; remove one", quote(v.Value), first.Line)
			continue
		}
		seen[v.Value] = at

		if v.node.Get("value").IsNull() {
			l.findings.Warnf("null-in-enum", at,
				"this value of the enum %s is the string %s, and not JSON's null; "+
					"quote it if that is meant, or else remove it and make the field optional",
				quote(t.Name), quote(v.Value))
		}
		if v.has("value") { // Binding has reported a missing value.
			t.Enum = append(t.Enum, newDecl(at, v.Value, &v.declDoc))
		}
	}
}

// isEmpty reports whether n has no items and no members, as is true of every scalar.
func isEmpty(n *yamltree.Node) bool { return len(n.Items()) == 0 && len(n.Members()) == 0 }

// maxInlineFields bounds the fields of a struct, with those of its required structs counted in.
// Types that each hold the next one twice would soon be too large to compile.
const maxInlineFields = 10_000

// checkStructSizes refuses a struct that holds itself, or too much, through required fields.
func (l *loader) checkStructSizes(s *Spec) {
	sizes := map[*Named]int{}
	for _, t := range s.Types {
		l.structSize(t, sizes)
	}
	for _, m := range s.Messages {
		l.structSize(m.Named, sizes)
	}
}

// structSize counts the fields of t and of its required structs. It remembers the counts in sizes.
func (l *loader) structSize(t *Named, sizes map[*Named]int) int {
	const beingCounted = -1
	if size, known := sizes[t]; known {
		return size
	}
	sizes[t] = beingCounted

	total := len(t.Fields)
	for _, f := range t.Fields {
		if f.Type == nil || f.Type.Kind != Struct || f.Optional {
			continue
		}
		size := l.structSize(f.Type.Named, sizes)
		if size == beingCounted {
			l.errorf(f.Pos,
				"the type %s holds itself through the field %s, without end; make the field optional, or a list",
				quote(f.Type.Named.Name), quote(f.Name))
			continue
		}
		total += size
	}

	if total > maxInlineFields {
		l.errorf(t.Pos,
			"%s holds more than the limit of %d fields, those of required structs included; make some optional",
			quote(t.Name), maxInlineFields)
		total = 0 // The structs that hold t are not reported as well.
	}
	sizes[t] = total
	return total
}
