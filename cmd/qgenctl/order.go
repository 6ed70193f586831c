package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
)

// This file has the commands order list and order skip, and the flags that they share with order release.

// An orderSelection holds the flags that select ordered queues, and their stopped keys.
type orderSelection struct {
	names *selection // has the flags that are checked for typos
	older age

	filter admin.KeyFilter // complete only after resolve
	now    time.Time       // on the database's clock
}

func defineOrderSelection(flags *pflag.FlagSet) *orderSelection {
	sel := &orderSelection{names: &selection{flags: flags}}
	flags.StringVar(&sel.filter.Queue, "queue", "", "the queue with this `NAME` in the spec")
	flags.StringVar(&sel.names.scope, "scope", "",
		"only the consumer with this `NAME` in Config.Scope; by default all")
	flags.StringVar(&sel.names.spec, "spec", defaultSpec,
		"a spec `FILE` with queues that the database may not know yet")
	return sel
}

// defineKeyFlags adds the flags that select among the keys of a queue.
func (sel *orderSelection) defineKeyFlags() {
	flags := sel.names.flags
	flags.StringVar(&sel.filter.OrderKey, "order-key", "", "only this order `KEY`, as order list prints it")
	flags.Var(&sel.older, "older-than", "only keys that stopped longer ago, such as 90s, 1h30m or 4d")
}

// resolve connects to the database, and completes the filter. A command that changes something needs a queue.
func (sel *orderSelection) resolve(s *session, args []string, needsQueue bool) (err error) {
	if err := sel.checkFlags(args, needsQueue); err != nil {
		return err
	}
	if err := s.open(); err != nil {
		return err
	}

	names := sel.names
	if names.flags.Changed("scope") {
		sel.filter.Scope = &names.scope
	}
	names.filter = admin.Filter{Queue: sel.filter.Queue, Scope: sel.filter.Scope}
	if err := names.checkNames(s); err != nil {
		return err
	}
	if names.unknownQueue {
		return fmt.Errorf("the database holds nothing of a queue called %s", sel.filter.Queue)
	}

	sel.now, err = s.admin.Now(s.ctx)
	// An operator agrees to skip the gaps that exist now, so later ones are left out.
	sel.filter.Before = sel.now.Add(time.Millisecond - time.Duration(sel.older))
	return err
}

// checkFlags refuses an empty value, as that usually comes from a script's variable that is not set.
func (sel *orderSelection) checkFlags(args []string, needsQueue bool) error {
	for _, name := range []string{"queue", "order-key", "as"} {
		if flag := sel.names.flags.Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return cli.Usagef("--%s is empty, and would select everything", name)
		}
	}
	if needsQueue && sel.filter.Queue == "" {
		return cli.Usagef("name the queue with --queue")
	}
	return cli.NoArgs(args)
}

// orderedName returns the name of an ordered queue, with its scope or its name in the database.
func orderedName(q admin.OrderedQueue) string {
	if q.As != "" {
		return q.Queue + " (as " + q.As + ")"
	}
	return withScope(q.Queue, q.Scope)
}

type stoppedKeyJSON struct {
	Queue        string    `json:"queue"`
	Scope        string    `json:"scope"`
	As           string    `json:"as,omitempty"`
	OrderKey     string    `json:"order_key"`
	Cause        string    `json:"cause"` // "dead_letter" or "gap"
	Since        time.Time `json:"since"`
	Waiting      int       `json:"waiting"`
	DeadLetter   string    `json:"dead_letter,omitempty"`
	FirstMissing int64     `json:"first_missing,omitempty"`
	LastMissing  int64     `json:"last_missing,omitempty"`
}

func toStoppedKeyJSON(k admin.StoppedKey) stoppedKeyJSON {
	cause := "dead_letter"
	if isGap(k) {
		cause = "gap"
	}
	return stoppedKeyJSON{
		Queue:        k.Queue,
		Scope:        k.Scope,
		As:           k.As,
		OrderKey:     k.OrderKey,
		Cause:        cause,
		Since:        k.Since,
		Waiting:      k.Waiting,
		DeadLetter:   k.LetterID,
		FirstMissing: k.FirstMissing,
		LastMissing:  k.LastMissing,
	}
}

func isGap(k admin.StoppedKey) bool { return k.LetterID == "" }

func defineOrderList(flags *pflag.FlagSet, s *session) func([]string) error {
	sel := defineOrderSelection(flags)
	sel.defineKeyFlags()
	return s.databaseCommand(flags, func(args []string) error {
		if err := sel.resolve(s, args, false); err != nil {
			return err
		}
		keys, err := s.admin.StoppedKeys(s.ctx, sel.filter)
		if err != nil {
			return err
		}

		list := make([]stoppedKeyJSON, len(keys))
		for i, k := range keys {
			list[i] = toStoppedKeyJSON(k)
		}
		return s.term.printResult(list, func() {
			printStoppedKeys(s.term, keys, sel.now)
			if len(keys) == 0 {
				s.term.notef("No order key is blocked or has a gap.")
			}
		})
	})
}

// printStoppedKeys prints a table, or nothing if there are no keys.
func printStoppedKeys(term *terminal, keys []admin.StoppedKey, now time.Time) {
	if len(keys) == 0 {
		return
	}
	rows := [][]string{{"QUEUE", "ORDER KEY", "WAITING", "AGE", "WAITS FOR"}}
	for _, k := range keys {
		rows = append(rows, []string{
			orderedName(k.OrderedQueue), k.OrderKey, strconv.Itoa(k.Waiting), ageOf(k.Since, now).String(), waitsFor(k),
		})
	}
	term.printTable(rows)
}

func waitsFor(k admin.StoppedKey) string {
	switch {
	case !isGap(k):
		return "dead letter " + k.LetterID
	case k.FirstMissing == k.LastMissing:
		return fmt.Sprint("missing message ", k.FirstMissing)
	}
	return fmt.Sprint("missing messages ", k.FirstMissing, " to ", k.LastMissing)
}

// A skipCommand is the command order skip.
type skipCommand struct {
	session   *session
	selection *orderSelection
	dryRun    bool
	yes       bool
}

func defineOrderSkip(flags *pflag.FlagSet, s *session) func([]string) error {
	c := &skipCommand{session: s, selection: defineOrderSelection(flags)}
	c.selection.defineKeyFlags()
	flags.BoolVar(&c.dryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask before skipping the gaps of a whole queue")
	return s.databaseCommand(flags, c.run)
}

func (c *skipCommand) run(args []string) error {
	s, sel := c.session, c.selection
	if err := sel.resolve(s, args, true); err != nil {
		return err
	}
	keys, err := s.admin.StoppedKeys(s.ctx, sel.filter)
	if err != nil {
		return err
	}
	gaps := filter(keys, isGap)
	if len(gaps) == 0 && sel.filter.OrderKey != "" {
		return noGapError(sel.filter.OrderKey, keys)
	}

	if c.dryRun {
		return s.term.printResult(map[string]any{"dry_run": true, "skipped": len(gaps)}, func() {
			printStoppedKeys(s.term, gaps, sel.now)
			s.term.printf("Dry run. Gaps to skip: %d.\n", len(gaps))
		})
	}
	if err := c.confirm(gaps); err != nil {
		return err
	}

	progress := func(n int) { s.term.progress("%d of %d…", n, len(gaps)) }
	skipped, err := s.admin.SkipGaps(s.ctx, sel.filter, admin.OrderOptions{Progress: progress})
	if err != nil {
		return fmt.Errorf("%w; nothing is lost, and the same command does the rest", err)
	}
	result := map[string]any{"dry_run": false, "skipped": skipped}
	return s.term.printResult(result, func() { s.term.printf("Gaps skipped: %d.\n", skipped) })
}

// noGapError explains why an order key has nothing to skip. The argument blocked has its entries of order list.
func noGapError(orderKey string, blocked []admin.StoppedKey) error {
	if len(blocked) == 0 {
		return errors.New("no gap fits the order key " + orderKey + "; `qgenctl order list` shows the gaps")
	}
	return fmt.Errorf("the order key %s has no gap, and waits for the dead letter %s; redrive or discard that",
		orderKey, blocked[0].LetterID)
}

func (c *skipCommand) confirm(gaps []admin.StoppedKey) error {
	if len(gaps) == 0 || c.yes || c.selection.filter.OrderKey != "" {
		return nil
	}
	byQueue := map[string]int{}
	for _, g := range gaps {
		byQueue["of "+orderedName(g.OrderedQueue)]++
	}
	question := fmt.Sprintf("Skip %s (%s)? A missing message that still arrives will run out of order.",
		plural(len(gaps), "gap"), escape.Unprintable(tally(byQueue)))
	return c.session.term.confirm(c.session.ctx, question, "--yes")
}
