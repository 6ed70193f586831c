package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/admin"
)

// A selection is the flags and arguments that pick dead letters.
type selection struct {
	admin.Filter
	flags        *pflag.FlagSet
	scope, spec  string
	older, newer age
	now          time.Time
	// unknownQueue says that nothing knows the name in --queue, and that it may still be a real one.
	unknownQueue bool
}

func defineSelection(flags *pflag.FlagSet) *selection {
	sel := &selection{flags: flags}
	flags.StringVar(&sel.Queue, "queue", "", "only the queue with this `NAME` in the spec")
	cli.Choice(flags, (*string)(&sel.Reason), "reason", "only this reason",
		"invalid", "conflict", "in_doubt", "exhausted", "permanent", "undeliverable")
	flags.StringVar(&sel.Key, "key", "", "only this `KEY`")
	flags.StringVar(&sel.scope, "scope", "", "only the Config.Scope with this `NAME`; by default all")
	flags.Var(&sel.older, "older-than", "only those that failed longer ago, such as 90s, 1h30m or 4d")
	flags.Var(&sel.newer, "newer-than", "only those that failed since")
	flags.StringVar(&sel.spec, "spec", defaultSpec, "a spec `FILE` with queues that the database may not know yet")
	return sel
}

// open connects, and finishes the filter. It must pick letters, if that is asked for.
func (sel *selection) open(s *session, ids []string, mustPick string) (err error) {
	picks := len(ids) > 0
	for _, name := range []string{"queue", "reason", "key", "scope", "older-than", "newer-than"} {
		flag := sel.flags.Lookup(name)
		if flag.Changed && name != "scope" && flag.Value.String() == "" { // a script's variable that is not set
			return cli.Usagef("--%s is empty, and would select every dead letter", name)
		}
		picks = picks || flag.Changed && flag.Value.String() != ""
	}
	if !picks && mustPick != "" {
		return cli.Usagef("%s", mustPick)
	}
	if err := s.open(); err != nil {
		return err
	}
	if sel.flags.Changed("scope") {
		sel.Scope = &sel.scope
	}
	if err := sel.checkNames(s); err != nil {
		return err
	}
	if sel.Key, err = s.storedKey(sel.Key); err != nil {
		return err
	}
	if sel.now, err = s.admin.Now(s.ctx); len(ids) > 0 {
		sel.IDs = ids
	}
	if sel.older > 0 {
		sel.Before = sel.now.Add(-time.Duration(sel.older))
	}
	if sel.newer > 0 {
		sel.After = sel.now.Add(-time.Duration(sel.newer))
	}
	return err
}

// missing returns an error if an id that was asked for is not among those found.
func (sel *selection) missing(found map[string]bool) error {
	var ids []string
	for _, id := range sel.IDs {
		if !found[id] {
			ids = append(ids, id)
		}
	}
	switch {
	case len(ids) == 0:
		return nil
	case sel.Closed:
		return fmt.Errorf("no dead letter fits the id %s", strings.Join(ids, ", "))
	}
	return fmt.Errorf("no open dead letter fits the id %s; `qgenctl dead show ID` says whether it has been closed", strings.Join(ids, ", "))
}
