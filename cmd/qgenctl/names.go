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
	if sel.Queue == "" && sel.scope == "" {
		return nil
	}
	for _, err := range s.admin.Letters(s.ctx, admin.Filter{Queue: sel.Queue, Scope: sel.Scope, Closed: true}) {
		return err // one letter proves the names, and saves reading the other tables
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
	if sel.Queue == "" || slices.Contains(names.Queues, sel.Queue) {
		return nil
	}
	for _, r := range routes {
		if r.Name == sel.Queue {
			return fmt.Errorf("%s is a name in the database, and --queue takes the one in the spec; did you mean %q?",
				r.Name, r.Queue)
		}
	}
	inSpec, report, err := generator.QueueNames(sel.spec)
	if sel.flags.Changed("spec") { // the default one need not exist
		if err := s.findings(report, err); err != nil {
			return err
		}
	}
	sel.unknownQueue = !slices.Contains(inSpec, sel.Queue)
	return checkName("queue", sel.Queue, slices.Concat(names.Queues, inSpec), complete || inSpec != nil)
}

// checkName returns an error for a name that is not known. If the known ones may not be all, it does
// so only for a likely typo.
func checkName(what, name string, known []string, complete bool) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	near := nearest.Typo(name, known)
	if near == "" && complete {
		near = nearest.Name(name, known)
	}
	problem := fmt.Sprintf("the database holds nothing of a %s called %s", what, name)
	switch {
	case near != "":
		return fmt.Errorf("%s; did you mean %q?", problem, near)
	case complete:
		return fmt.Errorf("%s; the %ss are %s", problem, what, quoteAll(known))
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
	return flags.Bool("allow-new", false, "take a name that the database does not know, although it knows a similar one")
}

// refuseTypoInScope is for a command that can be the first to use a scope.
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
