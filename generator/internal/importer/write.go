package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// declare names a struct or an enum, and reserves its place among the types.
func (d *draft) declare(s *shape, hint string) mapping {
	m := newMapping(0)
	if s.name = s.extra.Get("name").Text(); s.name == "" {
		s.name = unique(d.goNames, goName(cmp.Or(s.hint, hint), "Type"), "%")
	}
	d.types.add(s.name, m.Node)
	return m
}

func (d *draft) define(s *shape, m mapping) {
	if m.setText("doc", s.doc); s.kind == spec.Struct {
		s.writing = true
		m.add("fields", d.fields(s))
		s.writing = false
	} else {
		m.add("enum", d.values(s))
	}
	m.extend(s.extra)
}

func (d *draft) values(s *shape) *yaml.Node {
	values := list()
	for _, value := range s.values {
		derived := s.name + spec.Pascal(value)
		if free := unique(d.goNames, s.name+cmp.Or(spec.Pascal(value), "Value"), "%"); free == derived || s.extra != nil {
			values.Content = append(values.Content, spec.Text(value))
		} else {
			long := newMapping(yaml.FlowStyle)
			long.add("value", spec.Text(value))
			long.setText("go_name", free)
			values.Content = append(values.Content, long.Node)
		}
	}
	return values
}

// typeOf returns a shape's type as a spec writes it, and declares what that needs.
func (d *draft) typeOf(s *shape, hint string, depth int) string {
	switch s.kind {
	case "":
		d.warnf(s.place, "nothing tells the type of %s, so it is json", hint)
		return string(spec.JSON)
	case spec.Struct, spec.Enum:
		if s.name == "" {
			d.define(s, d.declare(s, hint))
		}
		return s.name
	case spec.List, spec.Map:
		if s.item.nullable && s.item.kind != spec.JSON && s.item.kind != "" || depth >= 7 {
			d.warnf(s.item.place, "the items of %s can be null, or nest too deep, so they are json", hint)
			return string(s.kind) + "<json>"
		}
		return string(s.kind) + "<" + d.typeOf(s.item, hint+"Item", depth+1) + ">"
	}
	return string(s.kind)
}

func (d *draft) fields(s *shape) *yaml.Node {
	fields, names := newMapping(0), map[string]bool{"Validate": true, "MarshalJSON": true, "UnmarshalJSON": true}
	for _, f := range s.fields {
		optional := f.optional || f.nullable || f.kind == ""
		if f.writing && !optional {
			d.warnf(f.place, "the field %q holds the type that it is in, so it is optional", f.member)
			optional = true
		}
		long, name := newMapping(yaml.FlowStyle), unique(names, goName(spec.Pascal(f.member), "Field"), "%")
		hint := name
		if d.goNames[hint] || len(hint) < 5 {
			hint = s.name[max(len(s.name)-40, 0):] + name
		}
		if long.setText("type", d.typeOf(f.shape, strings.ToValidUTF8(hint, ""), 0)); optional {
			long.add("optional", bare("true"))
		}
		for _, rule := range f.rules {
			if rule[0] == "pattern" {
				long.setText(rule[0], rule[1])
			} else {
				long.set(rule[0], bare(rule[1]))
			}
		}
		if long.setText("doc", f.memberDoc); name != spec.Pascal(f.member) {
			long.setText("go_name", name)
		}
		if long.extend(f.memberExtra); len(long.Content) == 2 {
			fields.add(f.member, long.Content[1])
		} else {
			fields.add(f.member, long.Node)
		}
	}
	return fields.Node
}

// message adds a message with the fields of s, and returns its name.
func (d *draft) message(s *shape, hint string) string {
	own, m := *s, newMapping(0) // a copy, as a field may use s as a type
	if own.name = s.extra.Get("name").Text(); own.name == "" {
		own.name = unique(d.goNames, goName(hint, "Message"), "%", "%Batch")
	}
	d.messages.add(own.name, m.Node)
	if m.setText("doc", s.doc); s.extra.Get("key") == nil {
		m.add("key", d.key(s, own.name))
	}
	m.extend(s.extra)
	m.add("fields", d.fields(&own))
	return own.name
}

// key returns the key that the user gave, or else one that is marked as a suggestion.
func (d *draft) key(s *shape, message string) *yaml.Node {
	for _, given := range d.keys {
		target, fields, named := strings.Cut(given, "=")
		if !named {
			target, fields = message, given
		}
		key := list()
		for path := range strings.SplitSeq(fields, ",") {
			if path = strings.TrimSpace(path); path != "$id" && !canBeKey(s, path) {
				target = ""
			}
			key.Content = append(key.Content, spec.Text(path))
		}
		if target == message {
			d.usedKeys[given] = true
			return key
		}
	}
	suggestion := "$id"
	for _, pattern := range keyLike {
		if i := slices.IndexFunc(s.fields, func(f *field) bool { return pattern.MatchString(f.member) && canBeKey(s, f.member) }); i >= 0 {
			suggestion = s.fields[i].member
			break
		}
	}
	d.warnf(s.place, "the key of %s is only a suggestion: %s; make sure that it identifies one operation, or pass --key", message, suggestion)
	key := list(spec.Text(suggestion))
	key.LineComment = "TODO: a suggestion; name the fields that identify one operation"
	return key
}

// keyLike are the names of likely keys, the likeliest first.
var keyLike = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^(idempotency.?key|(event|message).?id)$`), regexp.MustCompile(`(?i)^(id|uuid)$`), regexp.MustCompile(`(_id|Id|ID)$`),
}

func canBeKey(s *shape, path string) bool {
	return slices.ContainsFunc(s.fields, func(f *field) bool {
		rest, inside := strings.CutPrefix(path, f.member+".")
		scalar := !slices.Contains([]spec.Kind{"", spec.Float64, spec.JSON, spec.List, spec.Map, spec.Struct}, f.kind)
		return !f.optional && !f.nullable && !f.empty && (path == f.member && scalar || inside && f.kind == spec.Struct && canBeKey(f.shape, rest))
	})
}
