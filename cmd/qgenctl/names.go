package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/nearest"
	"github.com/qgen-go/qgen/runtime/admin"
)

// This file tells a misspelt queue or scope from a real one that has nothing in the database.

// checkNames refuses a --queue or a --scope that would select nothing because it is misspelt.
func (sel *selection) checkNames(s *session) error {
	queue := sel.filter.Queue
	if queue == "" && sel.scope == "" {
		return nil
	}
	// One dead letter proves that the names are real, and saves reading the other tables.
	withNames := admin.Filter{Queue: queue, Scope: sel.filter.Scope, Closed: true}
	if found, err := s.hasLetter(withNames); found || err != nil {
		return err
	}

	names, err := s.admin.Names(s.ctx)
	if err != nil {
		return err
	}
	routes, err := s.admin.Routes(s.ctx)
	if err != nil {
		return err
	}
	// Services that record their routes have told the database each queue and scope that they consume.
	complete := len(routes) > 0
	if err := checkName("scope", sel.scope, names.Scopes, complete); err != nil {
		return err
	}
	if queue == "" || slices.Contains(names.Queues, queue) {
		return nil
	}

	for _, r := range routes {
		if r.Name == queue {
			return fmt.Errorf("%s is a name in the database, and --queue takes the one in the spec; did you mean %q?",
				r.Name, r.Queue)
		}
	}
	inSpec, report, err := generator.QueueNames(sel.spec)
	if sel.flags.Changed("spec") { // The default spec need not exist.
		if err := s.term.reportFindings(report, err); err != nil {
			return err
		}
	}
	sel.unknownQueue = !slices.Contains(inSpec, queue)
	return checkName("queue", queue, slices.Concat(names.Queues, inSpec), complete || inSpec != nil)
}

// checkName returns an error for a name that is not among the known ones. The kind is "queue" or "scope".
// If the known names may not be complete, it returns an error only for a likely typo.
func checkName(kind, name string, known []string, complete bool) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	near := nearest.Typo(name, known)
	if near == "" && complete {
		near = nearest.Name(name, known)
	}

	problem := fmt.Sprintf("the database holds nothing of a %s called %s", kind, name)
	switch {
	case near != "":
		return fmt.Errorf("%s; did you mean %q?", problem, near)
	case complete:
		return fmt.Errorf("%s; the %ss are %s", problem, kind, quoteAll(known))
	}
	return nil
}

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	return strings.Join(quoted, ", ")
}

const allowNewHint = " If the name is right, pass --allow-new."

func defineAllowNew(flags *pflag.FlagSet) *bool {
	return flags.Bool("allow-new", false,
		"take a name that the database does not know, although it knows a similar one")
}

// refuseTypoInScope returns an error, with hint at its end, if scope is close to one that the database knows.
// It accepts any other scope, as the command may be the first to use it.
func (s *session) refuseTypoInScope(scope, hint string) error {
	names, err := s.admin.Names(s.ctx)
	if err != nil {
		return err
	}
	if err := checkName("scope", scope, names.Scopes, false); err != nil {
		return fmt.Errorf("%w%s", err, hint)
	}
	return nil
}
