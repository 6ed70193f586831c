package spec

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// An origin gives a document struct the node that it was bound from.
type origin struct{ node *node }

func (o *origin) setNode(n *node) { o.node = n }

func (o *origin) has(key string) bool { return o.node.get(key) != nil }

// at returns the place of a member's value, or else that of the struct.
func (o *origin) at(key string) Pos {
	if value := o.node.get(key); value != nil {
		return value.Pos
	}
	if o.node == nil {
		return Pos{}
	}
	return o.node.Pos
}

// A binder is a type that reads itself. The subject names it in findings.
type binder interface {
	bind(l *loader, n *node, subject string) bool
}

// A shorthander is a struct that can be written as the value of one of its keys.
type shorthander interface{ shorthand() string }

// A key is a field of a document struct, with the rules from its tags.
type key struct {
	name     string
	index    []int
	required bool
	choices  []string
	min, max string
}

var structKeys sync.Map // reflect.Type to []key

func keysOf(t reflect.Type) []key {
	if keys, ok := structKeys.Load(t); ok {
		return keys.([]key)
	}
	var keys []key
	for _, f := range reflect.VisibleFields(t) {
		name, _, optional := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		k := key{name: name, index: f.Index, required: !optional}
		for rule := range strings.SplitSeq(f.Tag.Get("jsonschema"), ",") {
			switch word, value, _ := strings.Cut(rule, "="); word {
			case "enum":
				k.choices = append(k.choices, value)
			case "minimum":
				k.min = value
			case "maximum":
				k.max = value
			}
		}
		keys = append(keys, k)
	}
	structKeys.Store(t, keys)
	return keys
}

// bind fills v from n. After a finding it returns false, and leaves v as it was.
func (l *loader) bind(n *node, v reflect.Value, k key) bool {
	if b, ok := v.Addr().Interface().(binder); ok {
		return b.bind(l, n, k.name)
	}
	switch v.Kind() {
	case reflect.Pointer:
		target := reflect.New(v.Type().Elem())
		if !l.bind(n, target.Elem(), k) {
			return false
		}
		v.Set(target)
		return true
	case reflect.Struct:
		return l.bindStruct(n, v, k.name)
	case reflect.Slice:
		if n.kind != yaml.SequenceNode {
			return l.mismatch(n, k.name, "a list, such as [a, b]")
		}
		for _, item := range n.items {
			if target := reflect.New(v.Type().Elem()).Elem(); l.bind(item, target, key{name: "an item of " + k.name}) {
				v.Set(reflect.Append(v, target))
			}
		}
		return true
	}
	return l.bindScalar(n, v, k)
}

func (l *loader) bindScalar(n *node, v reflect.Value, k key) bool {
	switch v.Kind() {
	case reflect.Bool:
		value, ok := booleans[strings.ToLower(n.text)]
		if !ok {
			return l.mismatch(n, k.name, "true or false")
		}
		v.SetBool(value)
	case reflect.Int:
		if !wholeNumber.MatchString(n.text) || !within(n.text, k) {
			return l.mismatch(n, k.name, describeRange("a whole number", k))
		}
		f, _ := strconv.ParseFloat(n.text, 64) // matched above, and exact in any key's range
		v.SetInt(int64(f))
	case reflect.Float64:
		if !number.MatchString(n.text) || !within(n.text, k) {
			return l.mismatch(n, k.name, describeRange("a number", k))
		}
		f, _ := strconv.ParseFloat(n.text, 64) // matched above
		v.SetFloat(f)
	default:
		switch {
		case k.choices != nil && !slices.Contains(k.choices, n.text):
			return l.mismatch(n, k.name, strings.Join(k.choices, " or "))
		case n.kind != yaml.ScalarNode:
			return l.notText(n, k.name)
		}
		v.SetString(n.text)
	}
	return true
}

func within(text string, k key) bool {
	value, err := strconv.ParseFloat(text, 64)
	least, _ := strconv.ParseFloat(k.min, 64)
	greatest, _ := strconv.ParseFloat(k.max, 64)
	return err == nil && least <= value && value <= greatest
}

func describeRange(what string, k key) string {
	if k.min == k.max {
		return k.min
	}
	return what + " from " + k.min + " to " + k.max
}

func (l *loader) bindStruct(n *node, v reflect.Value, subject string) bool {
	if s, ok := v.Interface().(shorthander); ok && n.kind != yaml.MappingNode {
		n = &node{Pos: n.Pos, kind: yaml.MappingNode, members: []member{{&node{Pos: n.Pos, text: s.shorthand()}, n}}}
	}
	if n.kind != yaml.MappingNode && !n.null {
		return l.mismatch(n, subject, "a mapping of "+strings.Join(keyNames(keysOf(v.Type())), ", "))
	}
	v.Addr().Interface().(interface{ setNode(*node) }).setNode(n)
	keys := keysOf(v.Type())
	meant := map[string]bool{} // so that one typo is one finding
	for _, m := range n.members {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == m.key.text })
		switch {
		case i >= 0:
			l.bind(m.value, v.FieldByIndex(keys[i].index), keys[i])
		case v.Type() != reflect.TypeFor[specDoc]() || !strings.HasPrefix(m.key.text, extensionPrefix):
			meant[l.unknownKey(n, m, v.Type())] = true
		}
	}
	for _, k := range keys {
		if k.required && n.get(k.name) == nil && !meant[k.name] {
			l.errorf(n.Pos, "%s needs %s%s", subject, quote(k.name), missingHints[k.name])
		}
	}
	return true
}

// extensionPrefix starts a top-level key that qgen ignores, as a home for anchors.
const extensionPrefix = "x-"

func keyNames(keys []key) (names []string) {
	for _, k := range keys {
		names = append(names, k.name)
	}
	return names
}

// A table is a mapping whose keys the user chooses, in the order of the file.
type table[T any] []entry[T]

type entry[T any] struct {
	Pos
	name    string
	valueAt Pos
	value   T
	ok      bool // whether value could be bound
}

func (t *table[T]) bind(l *loader, n *node, subject string) bool {
	if n.kind != yaml.MappingNode && !n.null {
		return l.mismatch(n, subject, "a mapping, with one `name: …` for each")
	}
	*t = make(table[T], len(n.members))
	for i, m := range n.members {
		e := &(*t)[i]
		e.Pos, e.name, e.valueAt = m.key.Pos, m.key.text, m.value.Pos
		e.ok = l.bind(m.value, reflect.ValueOf(&e.value).Elem(), key{name: quote(e.name)})
	}
	return true
}

// A fieldList names fields. One name needs no brackets.
type fieldList []*node

func (f *fieldList) bind(l *loader, n *node, subject string) bool {
	items := []*node{n}
	if n.kind == yaml.SequenceNode || n.null {
		items = n.items
	}
	for _, item := range items {
		if item.kind != yaml.ScalarNode {
			return l.mismatch(item, subject, "a list of field names, such as [order_id]")
		}
	}
	*f = append(fieldList{}, items...)
	return true
}
