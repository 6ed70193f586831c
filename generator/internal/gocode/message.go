package gocode

import (
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

func message(f *jen.File, m *spec.Message) {
	notes := "Its key is the broker's message id, which stops redeliveries but not a second send."
	if len(m.Key) > 0 {
		notes = "Its key is made of " + selectors(m.Key) + "."
	}
	if len(m.MustMatch) > 0 {
		notes += " A duplicate must have the same " + selectors(m.MustMatch) + "."
	}
	structure(f, m.Named, m.GoName+" is a message.", notes)

	items := []jen.Code{keyed("Name", jen.Lit(m.Name)), keyed("Fields", fieldsMethod(m.Named))}
	if len(m.Key) > 0 {
		items = append(items, keyed("Key", paths(m.Key)))
	}
	if m.KeyFormat != "" {
		items = append(items, keyed("KeyFormat", jen.Lit(m.KeyFormat)))
	}
	if len(m.MustMatch) > 0 {
		items = append(items, keyed("MustMatch", paths(m.MustMatch)))
	}
	declare(f).Var().Id(messageVar(m)).Op("=").Op("&").Add(wire("Message")).Types(jen.Id(m.GoName)).Add(lines("{", "}", items...))
}

// selectors lists paths as Go writes them.
func selectors(paths []spec.Path) string {
	var all []string
	for _, path := range paths {
		var names []string
		for _, f := range path {
			names = append(names, f.GoName)
		}
		all = append(all, strings.Join(names, "."))
	}
	return series(all, "and")
}

func series(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return items[0]
}

func paths(paths []spec.Path) jen.Code {
	var items []jen.Code
	for _, path := range spec.WirePaths(paths) {
		items = append(items, stringList(path))
	}
	return jen.Index().Add(wire("Path")).Values(items...)
}

func stringList(values []string) jen.Code {
	return jen.ValuesFunc(func(g *jen.Group) {
		for _, v := range values {
			g.Lit(v)
		}
	})
}
