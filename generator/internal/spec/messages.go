package spec

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const messageID = "$id"

func (l *loader) declareMessages(docs table[messageDoc]) (messages []*Message) {
	for _, e := range docs {
		m := &Message{Named: &Named{Decl: l.decl(e.Pos, "message", e.name, TypeName(e.name), &e.value.declDoc)}}
		l.reserve(l.global, "message", m.Decl, "%")
		l.messages[e.name], l.messageNames = m, append(l.messageNames, e.name)
		messages = append(messages, m)
	}
	return messages
}

func (l *loader) defineMessage(m *Message, doc *messageDoc) {
	m.Fields = l.fields(doc.Fields)
	m.keyAt, m.formatAt = doc.at("key"), doc.at("key_format")
	if doc.Fields == nil || doc.Key == nil {
		return // reported already
	}
	before := l.findings.Len()
	switch i := slices.IndexFunc(doc.Key, func(n *node) bool { return n.text == messageID }); {
	case len(doc.Key) == 0:
		l.errorf(m.keyAt, "the key is empty; name%s", strings.TrimPrefix(missingHints["key"], ":"))
	case i < 0:
		m.Key = l.paths(m, doc.Key, l.checkKeyField)
	case len(doc.Key) > 1:
		l.errorf(doc.Key[i].Pos, "$id differs for each message, so other fields beside it would stop no duplicate; use $id alone, or drop it")
	default:
		m.byID = true
	}
	if n := doc.node.get("key_format"); n != nil && n.kind == yaml.ScalarNode && l.findings.Len() == before && (m.byID || len(m.Key) == len(doc.Key)) {
		l.keyFormat(m, doc)
	}
	m.MustMatch = l.paths(m, doc.MustMatch, func(Pos, Path) {})
	slices.SortFunc(m.MustMatch, func(a, b Path) int {
		return slices.CompareFunc(a, b, func(a, b *Field) int { return strings.Compare(a.Name, b.Name) })
	})
}

// paths returns the fields that names lead to, less those with a finding.
func (l *loader) paths(m *Message, names fieldList, check func(Pos, Path)) (paths []Path) {
	seen := map[string]bool{}
	for _, n := range names {
		if seen[n.text] {
			l.errorf(n.Pos, "%s is listed twice; remove one", quote(n.text))
		} else if path := l.path(m, n); path != nil {
			check(n.Pos, path)
			paths = append(paths, path)
		}
		seen[n.text] = true
	}
	return paths
}

// path follows a dotted name. A field's own name may hold dots, so the longest that fits wins.
func (l *loader) path(m *Message, n *node) (path Path) {
	for in, rest := m.Named, n.text; ; {
		var found *Field
		for _, f := range in.Fields {
			after, fits := strings.CutPrefix(rest, f.Name)
			if fits && (after == "" || after[0] == '.') && (found == nil || len(f.Name) > len(found.Name)) {
				found = f
			}
		}
		switch {
		case found == nil:
			var names []string
			for _, f := range in.Fields {
				names = append(names, f.Name)
			}
			l.errorf(n.Pos, "%s has no field %s; %s", quote(in.Name), quote(rest), l.suggest(rest, names, "use a name from its fields"))
			return nil
		case found.Type == nil:
			return nil // reported already
		case found.Name == rest:
			return append(path, found)
		case found.Type.Kind != Struct:
			l.errorf(n.Pos, "the field %s is a %s, and a path can only lead through structs", quote(found.Name), found.Type)
			return nil
		}
		path, in, rest = append(path, found), found.Type.Named, rest[len(found.Name)+1:]
	}
}

func (l *loader) checkKeyField(at Pos, path Path) {
	for _, f := range path {
		if f.Optional {
			l.errorf(at, "the field %s is optional, and every message needs its key; make it required, or choose another", quote(f.Name))
			return
		}
	}
	switch f := path.Last(); f.Type.Kind {
	case Float64:
		l.errorf(at, "the field %s is a float64, which two producers may round differently; a key needs an integer, a decimal or a string", quote(f.Name))
	case List, Map, JSON, Struct:
		l.errorf(at, "the field %s is a %s, and a key is made of scalars; name one, as in payload.id", quote(f.Name), f.Type)
	}
}
