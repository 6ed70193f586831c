package spec

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/internal/nearest"
)

// This file holds the ways out that findings offer.

func quote(s string) string {
	const longest = 80
	if runes := []rune(s[:min(len(s), 4*longest+4)]); len(runes) > longest {
		return strconv.Quote(string(runes[:longest])) + "…"
	}
	return strconv.Quote(s)
}

var leadingZero = regexp.MustCompile(`^-?0[0-9]`)

func (l *loader) mismatch(n *node, subject, want string) bool {
	hint := ""
	if leadingZero.MatchString(n.text) {
		hint = "; drop the leading zero, which YAML reads as octal"
	}
	l.errorf(n.Pos, "%s must be %s, not %s%s", subject, want, n.describe(), hint)
	return false
}

func (l *loader) notText(n *node, subject string) bool {
	switch {
	case subject == "type" && len(n.items) == 1 && n.items[0].kind == yaml.ScalarNode:
		l.errorf(n.Pos, "a list is written list<%s>", n.items[0].text)
	case subject == "type":
		l.errorf(n.Pos, "a type must be a name, not %s; declare an enum or a struct under types, and use its name", n.describe())
	case n.flow:
		l.errorf(n.Pos, "%s must be text, not %s; quote a value that starts with a brace or a bracket", subject, n.describe())
	default:
		l.mismatch(n, subject, "text")
	}
	return false
}

var missingHints = map[string]string{
	"version":  "; add `version: 1`",
	"effect":   ": transactional if the handler writes to the store's database, external if it calls another system",
	"key":      ": the fields that identify one operation, such as `key: [order_id]`",
	"fields":   ", such as `fields: {order_id: int64}`",
	"type":     ", such as {type: string}",
	"value":    ", such as {value: '*', go_name: AnyValue}",
	"messages": ": what can be sent, each with its fields and its key",
	"queues":   ", such as `queues: {payments: {message: ChargeRequested}}`",
}

// foreignKeys are spellings that people bring from other formats.
var foreignKeys = map[string]string{
	"description": "doc", "properties": "fields", "minimum": "min", "maximum": "max", "min_items": "min_length",
	"max_items": "max_length", "nullable": "optional", "regex": "pattern", "values": "enum", "retries": "max_retries",
	"idempotency_key": "key", "concurrency": "max_concurrency", "batch_size": "max_batch_size", "dlq": "dead_letter_queue",
}

var fieldKeyHints = map[string]string{
	"required": "a field is required unless it has `optional: true`",
	"items":    "a list is written {type: list<Item>}",
	"enum":     "declare the enum under types, and use its name as the type",
	"fields":   "declare the struct under types, and use its name as the type",
	"format":   "uuid, timestamp and date are types of their own",
	"default":  "fields have no defaults; make it optional, and choose in the handler",
}

// unknownKey reports m, and returns the key that it was probably meant to be.
func (l *loader) unknownKey(parent *node, m member, in reflect.Type) (meant string) {
	name, known := m.key.text, keyNames(keysOf(in))
	consumerKey := slices.Contains(keyNames(keysOf(reflect.TypeFor[consumerDoc]())), name)
	if meant = foreignKeys[name]; !slices.Contains(known, meant) {
		meant = l.nearest(name, known)
	}
	var hint string
	switch {
	case parent.flow && m.value.null && m.value.text == "":
		hint = "inside braces a comma ends a value, so quote text that holds one, as in {doc: 'One, two'}"
	case in == reflect.TypeFor[fieldDoc]() && fieldKeyHints[name] != "":
		hint = fieldKeyHints[name]
	case consumerKey && in == reflect.TypeFor[queueDoc]():
		hint = "it belongs under the queue's consumer"
	case consumerKey && in == reflect.TypeFor[settingsDoc]():
		hint = "it has no default, so state it in each queue's consumer"
	case meant != "":
		hint = "did you mean " + quote(meant) + "?"
	default:
		hint = "the keys here are " + strings.Join(known, ", ")
	}
	l.errorf(m.key.Pos, "unknown key %s; %s", quote(name), hint)
	return meant
}

// foreignTypes are names that people bring from other languages.
var foreignTypes = map[string]string{
	"int": "int64", "integer": "int64", "long": "int64", "uint": "int64", "uint32": "int64", "uint64": "int64",
	"number": "float64", "float": "float64", "float32": "float64", "double": "float64", "boolean": "bool",
	"str": "string", "text": "string", "time": "timestamp", "datetime": "timestamp", "date-time": "timestamp",
	"time.Time": "timestamp", "object": "json", "any": "json", "array": "list<Item>", "list": "list<Item>",
	"map": "map<Item>", "[]byte": "bytes", "binary": "bytes", "money": "decimal",
}

func (l *loader) typeHint(name string) string {
	switch {
	case name == "":
		return "name one, such as string or int64"
	case foreignTypes[name] != "":
		return "did you mean " + quote(foreignTypes[name]) + "?"
	case strings.HasSuffix(name, "?") || strings.HasPrefix(name, "*"):
		return "an optional field is written {type: " + strings.Trim(name, "*?") + ", optional: true}"
	case strings.HasPrefix(name, "[]") || strings.HasSuffix(name, "[]"):
		return "a list is written list<" + strings.Trim(name, "[]") + ">"
	case strings.HasPrefix(name, "map[") || strings.Contains(name, ","):
		return "a map is written map<Item>, and its keys are strings"
	case l.messages[name] != nil:
		return "that is a message, and a field's type must be under types"
	}
	return l.suggest(name, l.typeNames, "declare it under types, or use one of "+strings.Join(l.typeNames[:len(scalars)], ", ")+", list<T>, map<T>")
}

// suggest returns a hint at the nearest of known, or else fallback.
func (l *loader) suggest(name string, known []string, fallback string) string {
	if near := l.nearest(name, known); near != "" {
		return "did you mean " + quote(near) + "?"
	}
	return fallback
}

// nearest returns the known name that is a likely typo away from name, if any.
func (l *loader) nearest(name string, known []string) string {
	if len(name) > 80 || l.findings.Len() > 200 { // or a huge broken spec would take quadratic time
		return ""
	}
	return nearest.Name(name, known)
}
