package spec

import "gopkg.in/yaml.v3"

const (
	maxDepth    = 32
	maxNodes    = 1_000_000 // with every alias written out
	maxExpanded = 4 * MaxSize
)

// A node is a YAML value with its aliases and merges resolved. A scalar is just its text, so it
// makes no difference whether it was quoted.
type node struct {
	Pos
	kind    yaml.Kind
	text    string
	null    bool // empty, ~ or null
	flow    bool // written in braces or brackets
	items   []*node
	members []member
}

type member struct{ key, value *node }

// get returns the value of a member, or nil.
func (n *node) get(key string) *node {
	if n != nil {
		for _, m := range n.members {
			if m.key.text == key {
				return m.value
			}
		}
	}
	return nil
}

func (n *node) describe() string {
	switch {
	case n.kind == yaml.MappingNode:
		return "a mapping"
	case n.kind == yaml.SequenceNode:
		return "a list"
	case n.null && n.text == "":
		return "nothing"
	}
	return quote(n.text)
}

// An expander makes nodes. It gives up at the first limit that is passed.
type expander struct {
	*loader
	nodes, bytes int
	inside       map[*yaml.Node]bool
	alias        *yaml.Node // the outermost one that is being expanded
	failed       bool
}

func (l *loader) expand(root *yaml.Node) *node {
	e := expander{loader: l, inside: map[*yaml.Node]bool{}}
	if n := e.node(root, 0); !e.failed {
		return n
	}
	return nil
}

func (e *expander) fail(y *yaml.Node, format string, args ...any) {
	if e.alias != nil {
		y = e.alias
	}
	e.errorf(posOf(y), format, args...)
	e.failed = true
}

func (e *expander) node(y *yaml.Node, depth int) *node {
	n := &node{Pos: posOf(y), kind: y.Kind, text: y.Value, null: y.Tag == "!!null", flow: y.Style&yaml.FlowStyle != 0}
	e.nodes++
	e.bytes += len(y.Value)
	switch {
	case e.failed:
	case depth > e.maxDepth:
		e.fail(y, "the %s nests deeper than the limit of %d levels", e.what, e.maxDepth)
	case e.nodes > maxNodes || e.bytes > maxExpanded:
		e.fail(y, "with its aliases written out, the %s passes the limit of %d values or %d MiB", e.what, maxNodes, maxExpanded>>20)
	case y.Kind == yaml.AliasNode && e.inside[y.Alias]:
		e.fail(y, "the alias *%s is inside its own anchor; a type can refer to itself by its name", y.Value)
	case y.Kind == yaml.AliasNode:
		if e.alias == nil {
			e.alias = y
			defer func() { e.alias = nil }()
		}
		return e.node(y.Alias, depth)
	case y.Style&yaml.TaggedStyle != 0 && !plainTags[y.Tag]:
		e.errorf(n.Pos, "the YAML tag %s means nothing in a spec; quote a value that starts with `!`", quote(y.Tag))
	case y.Kind != yaml.ScalarNode:
		e.inside[y] = true
		for _, child := range y.Content {
			n.items = append(n.items, e.node(child, depth+1))
		}
		delete(e.inside, y)
		if y.Kind == yaml.MappingNode && !e.failed {
			n.members, n.items = e.members(y.Content, n.items), nil
		}
	}
	return n
}

var plainTags = map[string]bool{"!!str": true, "!!int": true, "!!float": true, "!!bool": true, "!!null": true, "!!map": true, "!!seq": true, "!!merge": true, "!!timestamp": true}

// members pairs keys with values. What a merge brings stands where its << does, unless the mapping
// itself or an earlier merge has the key.
func (e *expander) members(source []*yaml.Node, items []*node) (members []member) {
	first := map[string]*node{}
	for i := 0; i < len(items); i += 2 {
		key := items[i]
		switch earlier := first[key.text]; {
		case source[i].Tag == "!!merge":
		case key.kind != yaml.ScalarNode:
			e.errorf(key.Pos, "a key must be text, not %s; quote a value that holds braces", key.describe())
		case earlier != nil:
			e.errorf(key.Pos, "%s appears twice, here and at line %d; remove or rename one", quote(key.text), earlier.Line)
		default:
			first[key.text] = key
		}
	}
	for i := 0; i < len(items); i += 2 {
		key, value := items[i], items[i+1]
		if first[key.text] == key {
			members = append(members, member{key, value})
		}
		if source[i].Tag != "!!merge" {
			continue
		}
		merged := []*node{value}
		if value.kind == yaml.SequenceNode {
			merged = value.items
		}
		for _, mapping := range merged {
			if mapping.kind != yaml.MappingNode {
				e.errorf(key.Pos, "<< merges mappings, not %s", mapping.describe())
			}
			for _, m := range mapping.members {
				if first[m.key.text] == nil {
					first[m.key.text] = m.key
					members = append(members, m)
				}
			}
		}
	}
	return members
}
