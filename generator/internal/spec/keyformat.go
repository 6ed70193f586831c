package spec

import (
	"regexp"
	"slices"
	"strings"
)

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// keyFormat checks a key_format, and puts the key's fields in its order.
func (l *loader) keyFormat(m *Message, doc *messageDoc) {
	format, before := doc.KeyFormat, l.findings.Len()
	literals := placeholder.Split(format, -1)
	text := strings.Join(literals, "")
	switch {
	case strings.ContainsAny(text, "{}"):
		l.errorf(m.formatAt, "key_format has a brace without its partner; write each field as {name}")
		return
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		l.errorf(m.formatAt, "key_format must be visible ASCII without spaces, so that a key is safe as an HTTP header")
	}

	var names []string
	var order []Path
	for _, p := range placeholder.FindAllString(format, -1) {
		name := p[1 : len(p)-1]
		switch i := slices.IndexFunc(doc.Key, func(n *node) bool { return n.text == name }); {
		case i < 0:
			l.errorf(m.formatAt, "key_format uses %s, which is not in the key; add it there, or correct the name", quote(name))
		case slices.Contains(names, name):
			l.errorf(m.formatAt, "key_format uses %s twice; once is enough", quote(name))
		case !m.byID:
			order = append(order, m.Key[i])
		}
		names = append(names, name)
	}
	for _, n := range doc.Key {
		if !slices.Contains(names, n.text) {
			l.errorf(m.formatAt, "key_format leaves out %s, so two operations could share a key; add {%s}", quote(n.text), n.text)
		}
	}
	if l.findings.Len() > before {
		return
	}
	if i := ambiguous(order, literals); i >= 0 {
		l.errorf(m.formatAt, "key_format does not show where %s ends and %s begins, so two operations could share a key; put a colon or a slash between them",
			quote(names[i]), quote(names[i+1]))
	}
	m.Key, m.KeyFormat = order, strings.Join(literals, "{}")
}

// ambiguous returns the index of a value whose end cannot be told, or -1 if every key has one
// reading. It takes values off the front of the key, and then off its back, for as long as each
// has a fixed width or is fenced by a character that it cannot hold. One value may be left.
func ambiguous(values []Path, literals []string) int {
	first, last := 0, len(values)-1
	for first < last && delimited(values[first].Last(), literals[first+1], false) {
		first++
	}
	for first < last && delimited(values[last].Last(), literals[last], true) {
		last--
	}
	if first < last {
		return first
	}
	return -1
}

func delimited(f *Field, fence string, fromBack bool) bool {
	const digits = "0123456789"
	alphabet := digits + "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-._~%"
	switch f.Type.Kind {
	case UUID, Date, Bool: // neither true nor false starts or ends the other
		return true
	case Timestamp: // has one Z, at its end
		if !fromBack {
			return true
		}
		alphabet = digits + "-.%ATZ"
	case Int32, Int64, Decimal:
		if alphabet = digits; f.Type.Kind == Decimal {
			alphabet += "."
		}
		// Read from the front, a sign comes before the first digit and is never taken for the fence.
		if fromBack && (f.Min == "" || f.Min[0] == '-') {
			alphabet += "-"
		}
	}
	return strings.ContainsFunc(fence, func(r rune) bool { return !strings.ContainsRune(alphabet, r) })
}

// KeyFormat returns a format as a spec writes it, with a name in each {}.
func KeyFormat(format string, names []string) string {
	var b strings.Builder
	for i, literal := range strings.Split(format, "{}") {
		if b.WriteString(literal); i < len(names) {
			b.WriteString("{" + names[i] + "}")
		}
	}
	return b.String()
}
