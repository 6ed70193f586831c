package spec

import (
	"slices"
	"strings"
)

// declareMessages makes the names of the messages known. defineMessage fills each of them in later.
func (l *loader) declareMessages(docs table[messageDoc]) []*Message {
	var messages []*Message
	for _, entry := range docs {
		m := &Message{Named: &Named{Decl: newDecl(entry.namePos, entry.name, &entry.value.declDoc)}}
		l.messages[entry.name] = m
		l.messageNames = append(l.messageNames, entry.name)
		messages = append(messages, m)
	}
	return messages
}

func (l *loader) defineMessage(m *Message, doc *messageDoc) {
	m.Fields = l.buildFields(doc.Fields)
	m.keyPos = doc.pos("key")
	m.keyFormatPos = doc.pos("key_format")
	if doc.Fields == nil || doc.Key == nil {
		return // Binding has reported what is missing or malformed.
	}

	keyIsValid := l.setKey(m, doc.Key)
	if keyIsValid && doc.node.Get("key_format").IsScalar() {
		l.setKeyFormat(m, doc)
	}

	// The fields are sorted, so that their order in the spec does not change a fingerprint.
	m.MustMatch = l.resolvePaths(m, doc.MustMatch, func(Pos, Path) {})
	slices.SortFunc(m.MustMatch, func(a, b Path) int { return slices.Compare(a.Names(), b.Names()) })
}

// setKey sets the fields of the message's key, and returns whether the key is valid.
func (l *loader) setKey(m *Message, names fieldList) bool {
	findingsBefore := l.findings.Len()
	idIndex := names.index(MessageID)
	switch {
	case len(names) == 0:
		l.errorf(m.keyPos, "the key is empty; name %s", keyExplanation)
		return false
	case idIndex >= 0 && len(names) > 1:
		l.errorf(names[idIndex].Pos, "$id differs for each message, so other fields beside it would stop "+
			"no duplicate; use $id alone, or drop it")
		return false
	case idIndex >= 0:
		m.keyedByID = true
		return true
	}
	m.Key = l.resolvePaths(m, names, l.checkKeyField)
	return len(m.Key) == len(names) && l.findings.Len() == findingsBefore
}

func (l *loader) checkKeyField(at Pos, path Path) {
	for _, f := range path {
		if f.Optional {
			l.errorf(at,
				"the field %s is optional, and every message needs its key; make it required, or choose another",
				quote(f.Name))
			return
		}
	}
	switch f := path.Last(); f.Type.Kind {
	case Float64:
		l.errorf(at, "the field %s is a float64, which two producers may round differently; "+
			"a key needs an integer, a decimal or a string", quote(f.Name))
	case List, Map, JSON, Struct:
		l.errorf(at, "the field %s is a %s, and a key is made of scalars; name one, as in payload.id",
			quote(f.Name), f.Type)
	}
}

// resolvePaths returns the path of each of names, and calls check for it. It leaves out a name that
// is repeated or leads to no field.
func (l *loader) resolvePaths(m *Message, names fieldList, check func(Pos, Path)) []Path {
	var paths []Path
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name.Text()] {
			l.errorf(name.Pos, "%s is listed twice; remove one", quote(name.Text()))
			continue
		}
		seen[name.Text()] = true

		if path := l.resolvePath(name.Pos, m.Named, name.Text(), ownFieldAdvice); path != nil {
			check(name.Pos, path)
			paths = append(paths, path)
		}
	}
	return paths
}

const ownFieldAdvice = "use a name from its fields"

// resolvePath follows a dotted name, such as payload.id, from the struct t. It returns nil after a finding.
// The advice is for a name that is unknown, and not like any field's.
func (l *loader) resolvePath(at Pos, t *Named, dotted, advice string) Path {
	var path Path
	for {
		f := firstFieldOf(t, dotted)
		switch {
		case f == nil:
			hint := l.suggest(dotted, fieldNames(t), advice)
			l.errorf(at, "%s has no field %s; %s", quote(t.Name), quote(dotted), hint)
			return nil
		case f.Type == nil:
			return nil // The field's type has been reported.
		case f.Name == dotted:
			return append(path, f)
		case f.Type.Kind != Struct:
			l.errorf(at, "the field %s is a %s, and a path can only lead through structs", quote(f.Name), f.Type)
			return nil
		}
		path = append(path, f)
		t = f.Type.Named
		dotted = strings.TrimPrefix(dotted, f.Name+".")
	}
}

// firstFieldOf returns the field of t that a dotted name starts with, or nil. A field's own name may
// hold dots, so the longest name that fits wins.
func firstFieldOf(t *Named, dotted string) *Field {
	var longest *Field
	for _, f := range t.Fields {
		rest, isPrefix := strings.CutPrefix(dotted, f.Name)
		fits := isPrefix && (rest == "" || rest[0] == '.')
		if fits && (longest == nil || len(f.Name) > len(longest.Name)) {
			longest = f
		}
	}
	return longest
}

func fieldNames(t *Named) []string {
	var names []string
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}
