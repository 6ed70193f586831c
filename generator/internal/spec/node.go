package spec

import (
	"iter"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/internal/escape"
)

// A Node is a value of any YAML or JSON file, read with a spec's tolerance and limits.
// Its methods work on nil, which stands for a member that is absent.
type Node = node

// ReadTree returns the document in data, or nil if a finding is an error.
func ReadTree(file string, data []byte) (*Node, []finding.Finding) {
	l := &loader{findings: finding.List{File: file}, what: "file", maxDepth: 200}
	var root *Node
	if source := l.parse(data); source != nil {
		root = l.expand(source)
	}
	if l.findings.Len() > 0 {
		return nil, l.findings.Sorted()
	}
	return root, nil
}

// Get returns the value of a member.
func (n *node) Get(key string) *Node { return n.get(key) }

// Text returns the text of a scalar.
func (n *node) Text() string {
	if n == nil {
		return ""
	}
	return n.text
}

// Is reports whether n is of the given kind.
func (n *node) Is(kind yaml.Kind) bool { return n != nil && n.kind == kind }

// Null reports whether n is null.
func (n *node) Null() bool { return n != nil && n.null }

// Items returns the items of a list.
func (n *node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.items
}

// Members yields the members of a mapping, in the order of the file.
func (n *node) Members() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for i := 0; n != nil && i < len(n.members) && yield(n.members[i].key.text, n.members[i].value); i++ {
		}
	}
}

// Text returns the YAML node of a string, quoted where a reader could take it for anything else.
func Text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if _, boolean := booleans[strings.ToLower(s)]; boolean || s == "<<" || s != escape.Unprintable(s) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
