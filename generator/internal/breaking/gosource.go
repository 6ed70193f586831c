package breaking

import (
	"maps"
	"slices"

	"github.com/qgen-go/qgen/generator/internal/gocode"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A declaration is an exported name of the generated package.
type declaration struct {
	spec.Pos
	kind    string
	members map[string]member
}

type member struct {
	spec.Pos
	signature string
}

func declarations(s *spec.Spec) map[string]declaration {
	all := map[string]declaration{}
	declare := func(d spec.Decl, suffix, kind string) map[string]member {
		all[d.GoName+suffix] = declaration{d.Pos, kind, map[string]member{}}
		return all[d.GoName+suffix].members
	}
	named := slices.Clone(s.Types)
	for _, m := range s.Messages {
		named = append(named, m.Named)
	}
	for _, t := range named {
		members := declare(t.Decl, "", map[bool]string{true: "struct", false: "enum"}[t.Enum == nil])
		for _, f := range t.Fields {
			members[f.GoName] = member{f.Pos, gocode.FieldType(f)}
		}
		for _, v := range t.Enum {
			members[v.GoName] = member{v.Pos, "constant"}
		}
	}
	for _, q := range s.Queues {
		producer, handler := declare(q.Decl, "Producer", "producer"), map[string]member{}
		if q.Consumer != nil {
			handler = declare(q.Decl, "Handler", "interface")
		}
		for _, r := range q.Routes {
			if producer["Send"+r.Message.GoName] = (member{r.Pos, "method"}); len(r.Message.Key) > 0 {
				producer[r.Message.GoName+"Key"] = member{r.Pos, "method"}
			}
			handler["Handle"+r.Message.GoName] = member{r.Pos, map[bool]string{true: "external", false: "transactional"}[q.Consumer != nil && q.Consumer.External]}
		}
	}
	return all
}

func (c *comparison) goSource(old, now *spec.Spec) {
	if old.Package != "" && now.Package != "" && old.Package != now.Package {
		c.report(goChanged, "package", spec.Pos{}, "", "the package goes from %s to %s", old.Package, now.Package)
	}
	was, is := declarations(old), declarations(now)
	for _, name := range slices.Sorted(maps.Keys(was)) {
		a, b := was[name], is[name]
		if a.kind != b.kind {
			c.report(goChanged, name, b.Pos, "", "the Go %s %s is gone", a.kind, name)
			continue
		}
		for each, m := range a.members {
			if kept, exists := b.members[each]; !exists {
				c.report(goChanged, name+"."+each, b.Pos, "", "%s has no %s any more", name, each)
			} else if kept.signature != m.signature {
				c.report(goChanged, name+"."+each, kept.Pos, "", "%s.%s goes from %s to %s", name, each, m.signature, kept.signature)
			}
		}
		for each, m := range b.members {
			if _, existed := a.members[each]; !existed && b.kind == "interface" {
				c.report(goChanged, name+"."+each, m.Pos, "write the method in each handler, and accept this", "the interface %s gets the method %s", name, each)
			}
		}
	}
}
