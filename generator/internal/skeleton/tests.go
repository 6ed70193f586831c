package skeleton

import (
	"slices"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/generator/internal/sample"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/templates"
)

// handlesAll reports whether a type with the existing methods, and new ones for the added routes,
// handles every message of q. Only then can a test make the handler with new(T).
func handlesAll(q *spec.Queue, existing map[string]gopackage.Method, added []*spec.Route) bool {
	for _, r := range q.Routes {
		_, exists := existing[gonames.Message(r.Message).HandlerMethod(q.Consumer)]
		if !exists && !slices.Contains(added, r) {
			return false
		}
	}
	return true
}

// testNamesAreFree reports whether a test of the handler type can use the names that it needs.
func (p *planner) testNamesAreFree(handler string) bool {
	return !p.isTakenInTests("testing") && !p.isTakenInTests("queuetest") && !slices.Contains(usedNames, handler)
}

func (p *planner) isTakenInTests(name string) bool {
	return p.testNames[name] || p.target.Package.Declared[name] != "" || p.isGenerated(name)
}

// planTests returns a test for each of routes, under a name that is still free.
func (p *planner) planTests(q *spec.Queue, routes []*spec.Route) []templates.Test {
	var tests []templates.Test
	for _, r := range routes {
		message := gonames.Message(r.Message).Type
		first := "Test" + gonames.Queue(q).Base + message
		name := first
		for n := 2; p.isTakenInTests(name); n++ {
			name = first + strconv.Itoa(n)
		}
		p.testNames[name] = true

		body := sample.Body(q, r.Message, r.AllTags()[0], nil)
		tests = append(tests, templates.Test{Name: name, Message: message, Body: stringLiteral(string(body))})
	}
	return tests
}

// stringLiteral returns text as a Go literal, in backquotes if that is readable.
func stringLiteral(text string) string {
	isInvisible := func(r rune) bool { return !strconv.IsGraphic(r) }
	if strconv.CanBackquote(text) && !strings.ContainsFunc(text, isInvisible) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}
