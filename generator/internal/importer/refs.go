package importer

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/generator/internal/yamltree"
)

// A value is a node of a document, with the file that its references start from. Its Node is nil if
// the value is absent.
type value struct {
	*yamltree.Node
	file string
	name string // the value's key in its mapping, or the last step of the reference that led to it
}

func (v value) exists() bool { return v.Node != nil }

func (v value) get(key string) value { return value{Node: v.Get(key), file: v.file} }

func (v value) items() []value {
	var items []value
	for _, item := range v.Items() {
		items = append(items, value{Node: item, file: v.file})
	}
	return items
}

func (v value) members() []value {
	var members []value
	for _, member := range v.Members() {
		members = append(members, value{Node: member.Value, file: v.file, name: member.Key})
	}
	return members
}

func (v value) place() place {
	if !v.exists() {
		return place{file: v.file}
	}
	return place{file: v.file, pos: v.Pos}
}

const (
	maxDocumentDepth = 200
	// maxRefChain is how many references may follow each other before they count as a circle.
	maxRefChain = 100
)

// A resolver follows $ref, within a file and to other files on this disk. It never uses the network.
type resolver struct {
	report *reporter
	files  map[string]*yamltree.Node // nil for a file that could not be read
	// children indexes each mapping or list that a reference has led through. Without it, many
	// references into one mapping would take quadratic time.
	children map[*yamltree.Node]map[string]*yamltree.Node
}

func newResolver(report *reporter) *resolver {
	return &resolver{
		report:   report,
		files:    map[string]*yamltree.Node{},
		children: map[*yamltree.Node]map[string]*yamltree.Node{},
	}
}

// load returns the document in a file, or nil after a finding. It reads each file once.
func (r *resolver) load(file string, from place) *yamltree.Node {
	root, known := r.files[file]
	if !known {
		root = r.read(file, from)
		r.files[file] = root
	}
	return root
}

func (r *resolver) read(file string, from place) *yamltree.Node {
	// The file that the user has named may be a pipe. One that a document refers to may not.
	isReferenced := len(r.files) > 0
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() && isReferenced {
		r.report.errorf(from, "the reference leads to %s, which is no ordinary file", file)
		return nil
	}
	data, err := textfile.Read(file, yamltree.MaxSize)
	if err != nil {
		r.report.errorf(from, "%v", err)
		return nil
	}

	findings := &finding.List{File: file}
	reader := yamltree.Reader{Noun: "file", MaxDepth: maxDocumentDepth, Findings: findings}
	root := reader.Read(data)
	if findings.Len() > 0 {
		r.report.findings = append(r.report.findings, findings.Sorted()...)
		return nil
	}
	return root
}

// pointerEscapes undoes the escapes in one step of a JSON Pointer.
var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows $ref. The result is absent if it leads to the network, or after an error.
func (r *resolver) resolve(v value) value {
	for followed := 0; v.Get("$ref").Text() != ""; followed++ {
		ref := v.Get("$ref").Text()
		at := v.get("$ref").place()
		target, err := url.Parse(ref)
		switch {
		case followed > maxRefChain:
			r.report.errorf(at, "the reference %q leads in a circle", ref)
			return value{file: v.file}
		case err != nil:
			r.report.errorf(at, "the reference %q is no URI", ref)
			return value{file: v.file}
		case target.Scheme != "" || target.Host != "":
			r.report.warnf(at, "qgen fetches nothing, so what %q describes is left out or json; "+
				"save it, and refer to the file", ref)
			return value{file: v.file}
		}

		if target.Path != "" {
			v.file = filepath.Join(filepath.Dir(v.file), filepath.FromSlash(target.Path))
			v.name = fileStem(v.file)
		}
		v.Node = r.load(v.file, at)
		if !v.exists() {
			return v
		}
		for step := range strings.FieldsFuncSeq(target.Fragment, func(char rune) bool { return char == '/' }) {
			v.name = pointerEscapes.Replace(step)
			v.Node = r.child(v.Node, v.name)
		}
		if !v.exists() {
			r.report.errorf(at, "the reference %q leads nowhere", ref)
		}
	}
	return v
}

// child returns the member of n with a name, or its item with that number.
func (r *resolver) child(n *yamltree.Node, name string) *yamltree.Node {
	index := r.children[n]
	if index == nil {
		index = map[string]*yamltree.Node{}
		for _, member := range n.Members() {
			index[member.Key] = member.Value
		}
		for i, item := range n.Items() {
			index[strconv.Itoa(i)] = item
		}
		r.children[n] = index
	}
	return index[name]
}

// fileStem returns the name of a file without its folder and its extension.
func fileStem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
