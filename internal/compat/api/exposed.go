package api

import (
	"go/types"
	"strings"
)

// exposedTypes is the set of a module's internal types whose values a user's program can hold.
type exposedTypes map[*types.TypeName]bool

// addPackage adds the internal types that can be reached from the exported names of a public package.
func (e exposedTypes) addPackage(pkg *types.Package) {
	w := walk{exposed: e, from: pkg.Path(), seen: map[*types.Named]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			w.visit(object.Type())
		}
	}
}

// A walk follows types from one public package, and adds the internal ones to exposed.
type walk struct {
	exposed exposedTypes
	from    string // the path of the public package
	seen    map[*types.Named]bool
}

func (w walk) visit(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		w.visitNamed(t)
	case *types.Map:
		w.visit(t.Key())
		w.visit(t.Elem())
	case interface{ Elem() types.Type }: // a pointer, a slice, an array or a channel
		w.visit(t.Elem())
	case *types.Signature:
		w.visit(t.Params())
		w.visit(t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			w.visit(v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() {
				w.visit(field.Type())
			}
		}
	case *types.Interface:
		w.visitMethods(t)
	}
}

func (w walk) visitNamed(t *types.Named) {
	if w.seen[t] || t.Obj().Pkg() == nil {
		return
	}
	w.seen[t] = true
	for argument := range t.TypeArgs().Types() {
		w.visit(argument)
	}

	path := t.Obj().Pkg().Path()
	parent, _, internal := strings.Cut(path+"/", "/internal/")
	switch {
	case internal && strings.HasPrefix(w.from+"/", parent+"/"):
		w.exposed[t.Obj()] = true
	case path != w.from:
		return // Another public package is compared on its own.
	}
	w.visit(t.Underlying())
	w.visitMethods(types.NewPointer(t))
}

// visitMethods visits the exported methods of t, including those that embedded fields promote.
func (w walk) visitMethods(t types.Type) {
	for method := range types.NewMethodSet(t).Methods() {
		if method.Obj().Exported() {
			w.visit(method.Type())
		}
	}
}
