package spec

import (
	"go/token"
	"strings"
	"unicode"
)

// initialisms keep their capitals in Go names. The list is fixed: a new entry would rename the
// generated code of existing specs.
var initialisms = map[string]bool{}

func init() {
	for word := range strings.FieldsSeq(`ACL API ASCII CPU CSS CSV DB DNS EOF GUID HTML HTTP HTTPS IBAN ID IP JSON JWT PDF
		QPS RAM RPC SKU SLA SMS SMTP SQL SSH TCP TLS TTL UDP UI UID URI URL UTC UUID VAT VM XML`) {
		initialisms[word] = true
	}
}

// Pascal returns the words of name as one, each with a capital: order_id and orderId give OrderID.
func Pascal(name string) string {
	// PAID and IN_PROGRESS are shouted words; EUR and GPL-3.0 are abbreviations.
	shouted := name == strings.ToUpper(name)
	var b strings.Builder
	for _, word := range words(name) {
		upper := strings.ToUpper(word)
		if shouted && (len(word) > 3 || strings.Contains(name, "_")) {
			word = strings.ToLower(word)
		}
		switch stem, plural := strings.CutSuffix(upper, "S"); {
		case initialisms[upper]:
			b.WriteString(upper)
		case plural && initialisms[stem]:
			b.WriteString(stem + "s")
		default:
			runes := []rune(word)
			b.WriteString(string(unicode.ToUpper(runes[0])) + string(runes[1:]))
		}
	}
	return b.String()
}

// words splits name at whatever is no letter or digit, and before a capital that follows a small letter.
func words(name string) (words []string) {
	for _, run := range strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		start, previous := 0, ' '
		for i, r := range run {
			if unicode.IsUpper(r) && unicode.IsLower(previous) {
				words, start = append(words, run[start:i]), i
			}
			previous = r
		}
		words = append(words, run[start:])
	}
	return words
}

// Exported reports whether name is an exported Go name.
func Exported(name string) bool { return token.IsIdentifier(name) && token.IsExported(name) }

// decl returns the declaration of something whose Go name is derived, unless it has a go_name.
// After a finding the Go name is empty.
func (l *loader) decl(at Pos, what, name, derived string, doc *declDoc) Decl {
	d := Decl{Pos: at, Name: name, GoName: derived, Doc: doc.Doc}
	switch {
	case doc.has("go_name") && Exported(doc.GoName):
		d.GoName = doc.GoName
	case doc.has("go_name"):
		l.errorf(doc.at("go_name"), "go_name must be an exported Go name, such as OrderID, not %s", quote(doc.GoName))
		d.GoName = ""
	case !Exported(derived):
		l.errorf(at, "no exported Go name follows from the %s %s; %s", what, quote(name), goNameHint(what))
		d.GoName = ""
	}
	return d
}

func goNameHint(what string) string {
	if strings.HasPrefix(what, "enum value") {
		return "give it a go_name, as in {value: …, go_name: Name}"
	}
	return "give it a go_name"
}

// A scope holds Go names that must differ.
type scope map[string]Origin

// reserve adds the Go names that come from d to a scope. Each pattern has a % for d's Go name.
func (l *loader) reserve(s scope, what string, d Decl, patterns ...string) {
	if d.GoName == "" {
		return
	}
	ours := Origin{d.Pos, what + " " + quote(d.Name)}
	for _, pattern := range patterns {
		name := strings.Replace(pattern, "%", d.GoName, 1)
		switch other, taken := s[name]; {
		case !taken:
			s[name] = ours
			continue
		case other.Line == 0:
			l.errorf(d.Pos, "the %s needs the Go name %s, which is that of %s; %s", ours.What, name, other.What, goNameHint(what))
		default:
			l.errorf(d.Pos, "the %s and the %s at line %d both need the Go name %s; %s", ours.What, other.What, other.Line, name, goNameHint(what))
		}
		return
	}
}

// TypeName returns the Go name of a type or a message. It keeps one that is already good Go.
func TypeName(name string) string {
	if Exported(name) && !strings.Contains(name, "_") {
		return name
	}
	return Pascal(name)
}
