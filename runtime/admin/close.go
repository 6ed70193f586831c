package admin

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/deadletters"
)

// A Verdict is what a person has found out about an external effect.
type Verdict int

// The verdicts.
const (
	Unknown     Verdict = iota // an in_doubt letter stays open
	Happened                   // the key is marked done, so its handler never runs again
	NotHappened                // the claim that the doubtful run left is cleared
)

// Options change what [Client.Redrive] and [Client.Discard] do.
type Options struct {
	// Verdict applies to each letter that is selected.
	Verdict Verdict
	// AllowOld lets an external effect be redriven more than 24 hours after it was first sent.
	AllowOld bool
	// DryRun changes nothing, and reports what would happen.
	DryRun bool
	// Each, if set, is called for each letter once it is closed, or with the reason why it stays
	// open. The letter has no Body, and its RedrivenAt or DiscardedAt is set even in a dry run.
	Each func(l Letter, skipped error)
}

// The reasons why a letter stays open.
var (
	ErrNoVerdict = errors.New("it is in doubt, so say whether the effect happened")
	ErrNoEffect  = errors.New("no external effect of it can have happened")
	ErrRunning   = errors.New("its key is claimed by a handler that is running")
	ErrOld       = errors.New("it was first sent more than 24 hours ago, " +
		"so the provider may have forgotten its key, and repeat the effect")
	ErrNoID = errors.New("its queue has the key $id, and its broker would give it a new id")
)

// providerMemory is how long providers such as Stripe promise to remember an idempotency key.
const providerMemory = 24 * time.Hour

// A Result counts letters. After an error, it counts the letters that were dealt with before it.
type Result struct{ Closed, Skipped int }

// Redrive puts the message of each open letter that matches f back on its queue, with its body and id
// and a full set of attempts. If its consumer has another broker than the store, the message goes
// to the outbox, from which runtime.Run or a Worker relays it.
//
// A letter is closed in the transaction that sends its message, so an interrupted call loses
// nothing and can be repeated. A done or live claim is never cleared: the message is then acked as a
// duplicate. A letter whose effect has Happened is discarded, as nothing is left to do.
//
// The message of a letter that blocks an order key gets its old place, and is due at once.
func (c *Client) Redrive(ctx context.Context, f Filter, o Options) (Result, error) {
	return c.closeLetters(ctx, f, o, redrive)
}

// Discard closes each open letter that matches f, and sends nothing. The letter stays in its table.
// If it blocks an order key, the next message of that key is due at once.
func (c *Client) Discard(ctx context.Context, f Filter, o Options) (Result, error) {
	return c.closeLetters(ctx, f, o, discard)
}

// An action is a way to close a letter.
type action int

const (
	discard action = iota
	redrive
)

// A closer carries out one call of Redrive or Discard.
type closer struct {
	client  *Client
	options Options
	action  action
	now     time.Time // when the call began
	result  Result
}

func (c *Client) closeLetters(ctx context.Context, f Filter, o Options, a action) (Result, error) {
	if f.selectsAll() && !f.All {
		return Result{}, errors.New("admin: the filter selects every dead letter; narrow it, or set All")
	}
	now, err := c.Now(ctx)
	if err != nil {
		return Result{}, err
	}

	filter := f.forStore()
	filter.Closed = false
	filter.OmitBody = true
	// Leave out letters that are stored from now on, or a message that fails again would be redriven forever.
	if filter.Before.IsZero() || filter.Before.After(now) {
		filter.Before = now.Add(time.Millisecond)
	}

	if o.Verdict == Happened {
		a = discard // Nothing is left for a handler to do.
	}
	call := closer{client: c, options: o, action: a, now: now}
	for page, err := range c.tables.DeadLetters.Pages(ctx, filter) {
		if err != nil {
			return call.result, err
		}
		if err := call.closePage(ctx, page); err != nil {
			return call.result, err
		}
	}
	return call.result, nil
}

// closePage closes the letters of a page that may be closed, in one transaction, and then reports each.
func (c *closer) closePage(ctx context.Context, page []deadletters.Letter) error {
	var closing deadletters.Closing
	var lanes []string // of the letters in closing
	skipped := make([]error, len(page))
	for i, l := range page {
		isRunning, err := c.isRunningAgain(ctx, l)
		if err != nil {
			return err
		}
		skipped[i] = c.reasonToSkip(l, isRunning)
		if skipped[i] == nil {
			c.add(&closing, l)
			lanes = append(lanes, l.Lane)
		}
	}

	if !c.options.DryRun {
		if err := c.client.tables.DeadLetters.Close(ctx, closing); err != nil {
			return err
		}
	}
	for i, l := range page {
		c.report(newLetter(l), skipped[i])
	}
	if c.options.DryRun {
		return nil
	}
	return c.client.tables.Order.AdvanceAfterClosing(ctx, lanes)
}

// clearsClaim reports whether closing l clears the claim that its doubtful run has left.
func (c *closer) clearsClaim(l deadletters.Letter) bool {
	return l.Reason == runtime.ReasonInDoubt && c.options.Verdict == NotHappened
}

// isRunningAgain reports whether the claim that closing l would clear is held by a running handler.
func (c *closer) isRunningAgain(ctx context.Context, l deadletters.Letter) (bool, error) {
	if !c.clearsClaim(l) {
		return false, nil
	}
	claim, err := c.client.Claim(ctx, l.Scope, l.Key)
	return claim.State == driver.Running && claim.Lease > 0, err
}

// reasonToSkip returns why l must stay open, or nil if it may be closed.
func (c *closer) reasonToSkip(l deadletters.Letter, isRunning bool) error {
	verdict := c.options.Verdict
	hasVerdict := verdict == Happened || verdict == NotHappened
	isOld := l.External && c.now.Sub(l.FirstSent) > providerMemory
	switch {
	case l.Reason == runtime.ReasonInDoubt && !hasVerdict:
		return ErrNoVerdict
	case verdict == Happened && (!l.External || l.Reason == runtime.ReasonConflict):
		return ErrNoEffect
	case isRunning:
		return ErrRunning
	case c.action == redrive && !l.Redrivable:
		return ErrNoID
	case c.action == redrive && isOld && !c.options.AllowOld:
		return ErrOld
	}
	return nil
}

// add adds l to a closing, with what the verdict does to its claim.
func (c *closer) add(closing *deadletters.Closing, l deadletters.Letter) {
	if c.action == redrive {
		closing.Redrive(l.ID)
	} else {
		closing.Discard(l.ID)
	}

	switch {
	case c.options.Verdict == Happened:
		closing.MarkDone(l.DeadLetter)
	case c.clearsClaim(l):
		closing.ClearClaim(l.DeadLetter)
	}
}

// report counts a letter, and passes it to [Options.Each].
func (c *closer) report(l Letter, skipped error) {
	switch {
	case skipped != nil:
		c.result.Skipped++
	case c.action == redrive:
		c.result.Closed++
		l.RedrivenAt = c.now
	default:
		c.result.Closed++
		l.DiscardedAt = c.now
	}
	if c.options.Each != nil {
		c.options.Each(l, skipped)
	}
}
