package admin

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A Verdict is what a person has found out about an external effect.
type Verdict int

// The verdicts.
const (
	Unknown     Verdict = iota // an in_doubt letter stays open
	Happened                   // the key is marked done, so its handler never runs again
	NotHappened                // the claim that the doubtful run left is cleared
)

// Options are those of [Client.Redrive] and [Client.Discard].
type Options struct {
	// Verdict holds for each letter that is selected.
	Verdict Verdict
	// AllowOld lets an external effect be redriven more than 24 hours after it was first sent.
	AllowOld bool
	// DryRun changes nothing, and reports what would happen.
	DryRun bool
	// Each, if set, is called for each letter once it is closed, or with the reason why it stays
	// open. The letter has no Body, and has its RedrivenAt or DiscardedAt also in a dry run.
	Each func(l Letter, skipped error)
}

// Why a letter stays open.
var (
	ErrNoVerdict = errors.New("it is in doubt, so say whether the effect happened")
	ErrNoEffect  = errors.New("no external effect of it can have happened")
	ErrRunning   = errors.New("its key is claimed by a handler that is running")
	ErrOld       = errors.New("it was first sent more than 24 hours ago, so the provider may have forgotten its key, and repeat the effect")
	ErrNoID      = errors.New("its queue has the key $id, and its broker would give it a new id")
)

// providerMemory is how long providers such as Stripe promise to know a key.
const providerMemory = 24 * time.Hour

// A Result counts letters. After an error it counts those that came before.
type Result struct{ Closed, Skipped int }

// Redrive puts the message of each open letter that fits f back on its queue, with its body and id
// and a full set of attempts. If its consumer has another broker than the store, the message goes
// to the outbox, from which runtime.Run or a Worker relays it.
//
// A letter is closed in the transaction that sends its message, so an interrupted call loses
// nothing and can be repeated. A done or live claim is never cleared: the message is then acked as a
// duplicate. A letter whose effect has Happened is discarded, as nothing is left to do.
func (c *Client) Redrive(ctx context.Context, f Filter, o Options) (Result, error) {
	return c.close(ctx, f, o, true)
}

// Discard closes each open letter that fits f, and sends nothing. The letter stays in its table.
func (c *Client) Discard(ctx context.Context, f Filter, o Options) (Result, error) {
	return c.close(ctx, f, o, false)
}

// A closing is one call of Redrive or Discard.
type closing struct {
	*Client
	Options
	redrive bool
	now     time.Time
	header  string // the SQL for the header of a redriven message
}

func (c *Client) close(ctx context.Context, f Filter, o Options, redrive bool) (result Result, err error) {
	if _, narrowing := f.where(); len(narrowing) == 0 && f.IDs == nil && !f.All {
		return result, errors.New("admin: the filter selects every dead letter; narrow it, or set All")
	}
	now, err := c.Now(ctx)
	if err != nil {
		return result, err
	}
	call := closing{Client: c, Options: o, redrive: redrive, now: now, header: "NULL"}
	if c.console.Version() >= 2 {
		call.header = `(SELECT h.header FROM qgen_dead_letter_headers h WHERE h.id = qgen_dead_letters.id)`
	}
	f.Closed = false
	if f.Before.IsZero() || f.Before.After(now) { // or else we would chase messages that fail again
		f.Before = now.Add(time.Millisecond)
	}
	for page, err := range c.pages(ctx, f, "NULL") {
		var skipped []error
		if err == nil {
			skipped, err = call.closePage(ctx, page)
		}
		if err != nil {
			return result, err
		}
		for i, l := range page {
			if skipped[i] != nil {
				result.Skipped++
			} else {
				result.Closed++
			}
			if o.Each != nil {
				o.Each(l, skipped[i])
			}
		}
	}
	return result, nil
}

// closePage closes what it can of page in one transaction, and sets the times of those letters.
func (c closing) closePage(ctx context.Context, page []Letter) (skipped []error, _ error) {
	skipped = make([]error, len(page))
	var redriven, discarded []any
	var verdicts []sqlstore.Statement
	for i, l := range page {
		inDoubt, happened := l.Reason == runtime.ReasonInDoubt, c.Verdict == Happened
		sends := c.redrive && !happened
		var claim Claim
		if inDoubt && c.Verdict == NotHappened {
			var err error
			if claim, err = c.Claim(ctx, l.Scope, l.Key); err != nil {
				return nil, err
			}
		}
		switch {
		case inDoubt && !happened && c.Verdict != NotHappened:
			skipped[i] = ErrNoVerdict
		case happened && (!l.External || l.Reason == runtime.ReasonConflict):
			skipped[i] = ErrNoEffect
		case claim.State == driver.Running && claim.Lease > 0:
			skipped[i] = ErrRunning
		case sends && !l.redrivable:
			skipped[i] = ErrNoID
		case sends && l.External && !c.AllowOld && c.now.Sub(l.firstSent) > providerMemory:
			skipped[i] = ErrOld
		case sends:
			redriven, page[i].RedrivenAt = append(redriven, l.ID), c.now
		default:
			discarded, page[i].DiscardedAt = append(discarded, l.ID), c.now
		}
		if (inDoubt || happened) && skipped[i] == nil {
			verdicts = append(verdicts, c.Verdict.apply(l)...)
		}
	}
	if c.DryRun || len(redriven)+len(discarded) == 0 {
		return skipped, nil
	}

	// The first statement locks the letters, so that the others see what a second operator has done.
	statements := onOpen(`UPDATE qgen_dead_letters SET alert_at = NULL`, append(discarded, redriven...))
	statements = append(statements, verdicts...)
	statements = append(statements, onOpen(`INSERT INTO qgen_messages
		(id, lane, queue, retention_seconds, header, body, sent_at, due_at)
		SELECT message_id, lane, queue, retention_seconds, `+c.header+`, body, {now}, {now}
		FROM qgen_dead_letters`, redriven)...)
	statements = append(statements, onOpen(`UPDATE qgen_dead_letters SET open_as = NULL, redriven_at = {now}`, redriven)...)
	statements = append(statements, onOpen(`UPDATE qgen_dead_letters SET open_as = NULL, discarded_at = {now}`, discarded)...)
	return skipped, c.console.Commit(ctx, statements...)
}

// onOpen returns a statement on those of the letters that are still open.
func onOpen(query string, ids []any) []sqlstore.Statement {
	if len(ids) == 0 {
		return nil
	}
	return []sqlstore.Statement{{Query: query + ` WHERE open_as IS NOT NULL AND id IN ` + sqlstore.Placeholders(len(ids)), Args: ids}}
}

// apply returns the statements that settle the claim of a letter.
func (v Verdict) apply(l Letter) []sqlstore.Statement {
	const running = ` WHERE scope = ? AND idempotency_key = ? AND state = 'running'
		AND EXISTS (SELECT 1 FROM qgen_dead_letters WHERE id = ? AND open_as IS NOT NULL)`
	args := []any{l.Scope, l.Key, l.ID}
	if v == NotHappened {
		// A claim that is younger than the letter is that of a later run, of which the verdict says nothing.
		return []sqlstore.Statement{{
			Query: `DELETE FROM qgen_processed_messages` + running + ` AND lease_until <= {now} AND updated_at <= ?`,
			Args:  append(args, l.FailedAt.UnixMilli()),
		}}
	}
	return []sqlstore.Statement{
		{Query: insertDone + `SELECT scope, idempotency_key, queue, message_id, ` + doneNow +
			` FROM qgen_dead_letters WHERE id = ? AND open_as IS NOT NULL {if new}`, Args: []any{l.ID}},
		{Query: `UPDATE qgen_processed_messages SET state = 'done', token = '', lease_until = {now}, updated_at = {now}` + running, Args: args},
	}
}
