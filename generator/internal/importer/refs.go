package importer

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// A value is a node together with the file that its references start from.
type value struct {
	*spec.Node
	file string
	name string // the last step of the reference that led to it
}

func (v value) get(key string) value { return value{Node: v.Get(key), file: v.file} }

func (v value) items() (items []value) {
	for _, item := range v.Items() {
		items = append(items, value{Node: item, file: v.file})
	}
	return items
}

func (v value) members() (members []value) {
	for name, member := range v.Members() {
		members = append(members, value{member, v.file, name})
	}
	return members
}

func (v value) place() place {
	if v.Node == nil {
		return place{file: v.file}
	}
	return place{v.file, v.Pos}
}

// A resolver follows references, within a file and to others on this disk.
type resolver struct {
	*draft
	files   map[string]*spec.Node
	indexes map[*spec.Node]map[string]*spec.Node // so that many references into one mapping stay linear
}

// load returns nil after a finding.
func (r *resolver) load(file string, from place) *spec.Node {
	if root, known := r.files[file]; known {
		return root
	}
	r.files[file] = nil
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() && len(r.files) > 1 {
		r.errorf(from, "the reference leads to %s, which is no ordinary file", file)
	} else if data, err := textfile.Read(file, spec.MaxSize); err != nil {
		r.errorf(from, "%v", err)
	} else {
		root, findings := spec.ReadTree(file, data)
		r.files[file], r.findings = root, append(r.findings, findings...)
	}
	return r.files[file]
}

// resolve follows $ref. The result is absent if it leads to the network, or after an error.
func (r *resolver) resolve(v value) value {
	for steps := 0; v.Get("$ref").Text() != ""; steps++ {
		ref, at := v.Get("$ref").Text(), v.get("$ref").place()
		u, err := url.Parse(ref)
		switch {
		case steps > 100:
			r.errorf(at, "the reference %q leads in a circle", ref)
			return value{file: v.file}
		case err != nil:
			r.errorf(at, "the reference %q is no URI", ref)
			return value{file: v.file}
		case u.Scheme != "" || u.Host != "":
			r.warnf(at, "qgen fetches nothing, so what %q describes is left out or json; save it, and refer to the file", ref)
			return value{file: v.file}
		}
		if u.Path != "" {
			v.file = filepath.Join(filepath.Dir(v.file), filepath.FromSlash(u.Path))
			v.name = strings.TrimSuffix(filepath.Base(v.file), filepath.Ext(v.file))
		}
		if v.Node = r.load(v.file, at); v.Node == nil {
			return v
		}
		for step := range strings.FieldsFuncSeq(u.Fragment, func(r rune) bool { return r == '/' }) {
			v.name = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
			v.Node = r.step(v.Node, v.name)
		}
		if v.Node == nil {
			r.errorf(at, "the reference %q leads nowhere", ref)
		}
	}
	return v
}

func (r *resolver) step(n *spec.Node, name string) *spec.Node {
	if r.indexes[n] == nil {
		r.indexes[n] = map[string]*spec.Node{}
		for key, member := range n.Members() {
			r.indexes[n][key] = member
		}
		for i, item := range n.Items() {
			r.indexes[n][strconv.Itoa(i)] = item
		}
	}
	return r.indexes[n][name]
}
