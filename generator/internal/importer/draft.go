// Package importer starts a spec from an AsyncAPI document or from sample payloads. Each reader
// makes shapes, and a draft writes them down with names that are valid and distinct.
package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A place is where in which file something was found.
type place struct {
	file string
	spec.Pos
}

// A shape is a type as a source describes it.
type shape struct {
	place
	kind     spec.Kind // empty while nothing is known
	nullable bool
	large    bool // whether a sample had an integer here that a float would round
	empty    bool // whether a sample had "" here, which no key may be
	item     *shape
	fields   []*field
	values   []string    // of an enum
	rules    [][2]string // such as min, with their values
	hint     string      // for the name
	doc      string
	extra    *spec.Node // x-qgen, whose members are the spec's own

	name                string // once it is written
	writing, converting bool
}

type field struct {
	*shape
	member, memberDoc string
	optional          bool
	memberExtra       *spec.Node
}

// A mapping is a YAML mapping under construction.
type mapping struct{ *yaml.Node }

func newMapping(style yaml.Style) mapping {
	return mapping{&yaml.Node{Kind: yaml.MappingNode, Style: style}}
}

func (m mapping) add(key string, value *yaml.Node) {
	m.Content = append(m.Content, spec.Text(key), value)
}

// set is add for a key that may be there already.
func (m mapping) set(key string, value *yaml.Node) {
	for i := 0; i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			m.Content[i+1] = value
			return
		}
	}
	m.add(key, value)
}

func (m mapping) setText(key, value string) {
	if value != "" {
		m.set(key, spec.Text(value))
	}
}

func (m mapping) extend(extra *spec.Node) {
	for key, value := range extra.Members() {
		if key != "name" {
			m.set(key, copyOf(value))
		}
	}
}

func bare(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func list(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: items}
}

var plainValue = regexp.MustCompile(`^(true|-?[0-9.]+)$`)

func copyOf(n *spec.Node) *yaml.Node {
	switch {
	case n.Is(yaml.MappingNode):
		m := newMapping(0)
		for key, value := range n.Members() {
			m.add(key, copyOf(value))
		}
		return m.Node
	case n.Is(yaml.SequenceNode):
		l := list()
		for _, item := range n.Items() {
			l.Content = append(l.Content, copyOf(item))
		}
		return l
	case plainValue.MatchString(n.Text()):
		return bare(n.Text())
	}
	return spec.Text(n.Text())
}

// A draft is a spec under construction.
type draft struct {
	keys                    []string // as the user gave them
	usedKeys                map[string]bool
	findings                []finding.Finding
	types, messages, queues mapping
	goNames, queueNames     map[string]bool
}

func newDraft(keys []string) *draft {
	return &draft{
		keys: keys, usedKeys: map[string]bool{}, types: newMapping(0), messages: newMapping(0), queues: newMapping(0),
		goNames: map[string]bool{"Raw": true, "Key": true}, queueNames: map[string]bool{},
	}
}

func (d *draft) report(severity finding.Severity, at place, format string, args ...any) {
	d.findings = append(d.findings, finding.Finding{
		File: at.file, Line: max(at.Line, 1), Column: max(at.Column, 1), Severity: severity, Rule: "import", Message: fmt.Sprintf(format, args...),
	})
}

func (d *draft) warnf(at place, format string, args ...any) {
	d.report(finding.Warning, at, format, args...)
}
func (d *draft) errorf(at place, format string, args ...any) {
	d.report(finding.Error, at, format, args...)
}

// unique takes the first of base, base2, base3 … for which each pattern gives a free name.
func unique(taken map[string]bool, base string, patterns ...string) string {
	for n, name := 2, base; ; n, name = n+1, fmt.Sprint(base, n) {
		if !slices.ContainsFunc(patterns, func(p string) bool { return taken[strings.Replace(p, "%", name, 1)] }) {
			for _, p := range patterns {
				taken[strings.Replace(p, "%", name, 1)] = true
			}
			return name
		}
	}
}

// goName makes an exported Go name of any text.
func goName(text, prefix string) string {
	if name := spec.TypeName(text); spec.Exported(name) {
		return name
	}
	return prefix + spec.Pascal(text)
}

// queue adds a queue with a valid name that is close to address.
func (d *draft) queue(address string) (name string, q mapping) {
	name, q = unique(d.queueNames, spec.QueueName(address, "queue"), "%", "%-dlq"), newMapping(0)
	if free := unique(d.goNames, goName(name, "Queue"), "%Producer", "New%Producer", "%Handler", "New%Consumer"); free != spec.Pascal(name) {
		q.setText("go_name", free)
	}
	d.queues.add(name, q.Node)
	return name, q
}

// placeholderConsumer marks the effect as the user's to choose.
func placeholderConsumer(q mapping) {
	c, effect := newMapping(0), bare("external")
	effect.LineComment = "TODO: a placeholder; transactional if the handler writes to the store's database"
	c.add("effect", effect)
	q.add("consumer", c.Node)
}

// finish returns the spec, or nil if a finding is an error.
func (d *draft) finish(source, pkg string) ([]byte, []finding.Finding) {
	for _, key := range d.keys {
		if !d.usedKeys[key] && !finding.HasError(d.findings) {
			d.errorf(place{file: source}, "--key %s fits no message; it must name required scalar fields, as in order_id, payload.id or Message=order_id", key)
		}
	}
	doc := newMapping(0)
	doc.add("version", bare("1"))
	if doc.setText("package", pkg); len(d.types.Content) > 0 {
		doc.add("types", d.types.Node)
	}
	doc.add("messages", d.messages.Node)
	doc.add("queues", d.queues.Node)
	var text bytes.Buffer
	enc := yaml.NewEncoder(&text)
	enc.SetIndent(2)
	if err := cmp.Or(enc.Encode(doc.Node), enc.Close()); err != nil {
		d.errorf(place{file: source}, "cannot write the spec: %v", err)
	}
	if !finding.HasError(d.findings) {
		_, problems := spec.Load("", text.Bytes())
		for _, p := range problems {
			if p.Severity == finding.Error {
				d.errorf(place{file: source}, "the spec that follows from this is not valid: %s", p.Message)
			}
		}
	}
	slices.SortFunc(d.findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	if d.findings = slices.Compact(d.findings); finding.HasError(d.findings) {
		return nil, d.findings
	}
	return text.Bytes(), d.findings
}
