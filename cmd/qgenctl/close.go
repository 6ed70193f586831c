package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
)

// A closer is the command dead redrive or dead discard.
type closer struct {
	*session
	sel     *selection
	verb    string
	call    func(*admin.Client, context.Context, admin.Filter, admin.Options) (admin.Result, error)
	options admin.Options
	yes     bool
}

func defineRedrive(flags *pflag.FlagSet, s *session) func([]string) error {
	c := &closer{session: s, verb: "Redrive", call: (*admin.Client).Redrive}
	run := c.define(flags)
	flags.BoolVar(&c.options.AllowOld, "allow-old", false, "do not ask about external effects that were first sent over 24 hours ago")
	return s.connected(flags, run)
}

func defineDiscard(flags *pflag.FlagSet, s *session) func([]string) error {
	return s.connected(flags, (&closer{session: s, verb: "Discard", call: (*admin.Client).Discard}).define(flags))
}

func (c *closer) define(flags *pflag.FlagSet) func([]string) error {
	c.sel = defineSelection(flags)
	flags.BoolVar(&c.sel.All, "all", false, "every open dead letter")
	var happened string
	cli.Choice(flags, &happened, "happened", "whether the external effect happened, which in_doubt letters need; yes marks the keys done and sends nothing", "yes", "no")
	flags.BoolVar(&c.options.DryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask before changing more than one")
	return func(ids []string) error {
		c.options.Verdict = map[string]admin.Verdict{"yes": admin.Happened, "no": admin.NotHappened}[happened]
		if c.options.Verdict == admin.Happened {
			c.verb = "Mark as done the keys of"
		}
		mustPick := "name dead letters by their IDs, select them with flags such as --queue, or pass --all"
		if c.sel.All {
			mustPick = ""
		}
		if err := c.sel.open(c.session, ids, mustPick); err != nil {
			return err
		}
		total, err := c.agree()
		if err != nil {
			return err
		}
		return c.run(total)
	}
}

// agree makes a dry run, asks what has to be asked, and returns how many letters are selected.
func (c *closer) agree() (total int, _ error) {
	// The operator agrees to what there is now.
	if c.sel.Before.IsZero() {
		c.sel.Before = c.sel.now.Add(time.Millisecond)
	}
	found, byQueue, old := map[string]bool{}, map[string]int{}, 0
	plan := c.options
	plan.DryRun, plan.Each = true, func(l admin.Letter, skipped error) {
		if total++; c.sel.IDs != nil {
			found[l.ID] = true
		}
		if errors.Is(skipped, admin.ErrOld) {
			old++
		} else if skipped != nil {
			return
		}
		byQueue["of "+l.Queue]++
		c.progress("counted %d…", total)
	}
	result, err := c.call(c.admin, c.ctx, c.sel.Filter, plan)
	if err == nil {
		err = c.sel.missing(found)
	}
	if err == nil && total == 0 {
		err = c.explainNone()
	}
	if err != nil || c.options.DryRun {
		return total, err
	}
	if n := result.Closed + old; n > 1 && !c.yes {
		if err := c.confirm(fmt.Sprintf("%s %d dead letters (%s)?", c.verb, n, escape.Unprintable(tally(byQueue))), "--yes"); err != nil {
			return 0, err
		}
	}
	if old > 0 {
		c.options.AllowOld = true
		return total, c.confirm(fmt.Sprintf("The external effect of %s was first sent more than 24 hours ago. The provider may have\n"+
			"forgotten the key by now, and would then repeat an effect that had happened. Go on?", count(old, "dead letter")), "--allow-old")
	}
	return total, nil
}

// explainNone returns an error if nothing was selected since a name may be mistyped.
func (c *closer) explainNone() error {
	if c.sel.Key != "" {
		return fmt.Errorf("no open dead letter fits the key %s", c.sel.Key)
	}
	if c.sel.unknownQueue {
		return fmt.Errorf("the database holds nothing of a queue called %s", c.sel.Queue)
	}
	return nil
}

type closedJSON struct {
	DryRun    bool          `json:"dry_run"`
	Redriven  []string      `json:"redriven"`
	Discarded []string      `json:"discarded"`
	Skipped   []skippedJSON `json:"skipped"`
}

type skippedJSON struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

var hints = map[error]string{admin.ErrNoVerdict: ", with --happened yes or --happened no", admin.ErrOld: "; a real run asks about that"}

func (c *closer) run(total int) error {
	out := closedJSON{c.options.DryRun, []string{}, []string{}, []skippedJSON{}}
	table := letterTable{session: c.session, now: c.sel.now}
	c.options.Each = func(l admin.Letter, skipped error) {
		switch {
		case skipped != nil:
			out.Skipped = append(out.Skipped, skippedJSON{l.ID, skipped.Error() + hints[skipped]})
		case l.RedrivenAt.IsZero():
			out.Discarded = append(out.Discarded, l.ID)
		default:
			out.Redriven = append(out.Redriven, l.ID)
		}
		if !c.options.DryRun {
			c.progress("%d of %d…", len(out.Redriven)+len(out.Discarded)+len(out.Skipped), total)
		} else if skipped == nil && c.format != "json" {
			l.RedrivenAt, l.DiscardedAt = time.Time{}, time.Time{}
			table.add(l)
		}
	}
	_, err := c.call(c.admin, c.ctx, c.sel.Filter, c.options)
	table.flush()
	printErr := c.result(out, func() { c.summarize(out) })
	switch {
	case err != nil:
		return fmt.Errorf("%w; nothing is lost, and the same command does the rest", err)
	case printErr == nil && len(out.Skipped) > 0:
		return cli.ErrReported
	}
	return printErr
}

func (c *closer) summarize(out closedJSON) {
	const few = 20
	for _, s := range out.Skipped[:min(len(out.Skipped), few)] {
		c.notef("%s stays open: %s", s.ID, s.Why)
	}
	if more := len(out.Skipped) - few; more > 0 {
		c.notef("… and %d more, which --format json lists", more)
	}
	format := "Redriven: %d. Discarded: %d. Left open: %d.\n"
	if out.DryRun {
		format = "Dry run. To redrive: %d. To discard: %d. To leave open: %d.\n"
	}
	c.printf(format, len(out.Redriven), len(out.Discarded), len(out.Skipped))
}
