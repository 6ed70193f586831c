package gonames

import (
	"go/token"
	"strings"
	"unicode"
)

// initialisms keep their capitals in Go names. The list is fixed: a new entry would rename the
// generated code of existing specs.
var initialisms = setOf(`
	ACL API ASCII CPU CSS CSV DB DNS EOF GUID HTML HTTP HTTPS IBAN ID IP JSON JWT PDF
	QPS RAM RPC SKU SLA SMS SMTP SQL SSH TCP TLS TTL UDP UI UID URI URL UTC UUID VAT VM XML`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// Pascal joins the words of name, each with a capital: order_id and orderId both give OrderID.
// The result can be empty or start with a digit, so check it with [IsExported].
func Pascal(name string) string {
	allCapitals := name == strings.ToUpper(name)
	var joined strings.Builder
	for _, word := range splitWords(name) {
		upper := strings.ToUpper(word)
		singular, isPlural := strings.CutSuffix(upper, "S")
		switch {
		case initialisms[upper]:
			joined.WriteString(upper)
		case isPlural && initialisms[singular]:
			joined.WriteString(singular + "s")
		case allCapitals && (len(word) > 3 || strings.Contains(name, "_")):
			// PAID and IN_PROGRESS are ordinary words in capitals. EUR and GPL-3.0 are abbreviations.
			joined.WriteString(capitalize(strings.ToLower(word)))
		default:
			joined.WriteString(capitalize(word))
		}
	}
	return joined.String()
}

func capitalize(word string) string {
	runes := []rune(word)
	runes[0] = unicode.ToUpper(runes[0])
	return string(runes)
}

// splitWords splits name at each character that is not a letter or a digit, and before a capital
// that follows a small letter.
func splitWords(name string) []string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

	var words []string
	for _, part := range strings.FieldsFunc(name, isSeparator) {
		start := 0
		previous := ' '
		for i, r := range part {
			if unicode.IsUpper(r) && unicode.IsLower(previous) {
				words = append(words, part[start:i])
				start = i
			}
			previous = r
		}
		words = append(words, part[start:])
	}
	return words
}

// DeriveTypeName returns the Go name of a type or a message that has no go_name. It keeps a name
// that is already idiomatic Go.
func DeriveTypeName(name string) string {
	if IsExported(name) && !strings.Contains(name, "_") {
		return name
	}
	return Pascal(name)
}

// IsExported reports whether name is an exported Go identifier.
func IsExported(name string) bool { return token.IsIdentifier(name) && token.IsExported(name) }

// IsValidPackage reports whether the go command can build and import a package of this name.
func IsValidPackage(name string) bool {
	return token.IsIdentifier(name) && name != "_" && name != "init" && name != "documentation"
}
