package admin

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A Letter is a stored dead letter.
type Letter struct {
	driver.DeadLetter
	External bool // whether its handler's effect is in another system
	// RedrivenAt and DiscardedAt are both zero while the letter is open.
	RedrivenAt, DiscardedAt time.Time

	redrivable bool
	firstSent  time.Time // of an external effect: the earliest send among the letters of its key
}

// A Filter selects the dead letters that fit all of its fields.
type Filter struct {
	IDs           []string // if not nil, only these
	Scope         *string  // nil for every scope
	Queue, Key    string
	Reason        driver.Reason
	After, Before time.Time // bounds of FailedAt, themselves excluded
	Closed        bool      // whether to include letters that were redriven or discarded
	// All lets Redrive and Discard take a filter that narrows nothing, as an empty list of ids might.
	All bool
}

// Letters yields the letters that fit f, the oldest first unless f has many IDs. It reads them a
// page at a time, and yields an error only as its last value.
func (c *Client) Letters(ctx context.Context, f Filter) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		for page, err := range c.pages(ctx, f, "body") {
			if err != nil {
				yield(Letter{}, err)
				return
			}
			for _, l := range page {
				if !yield(l, nil) {
					return
				}
			}
		}
	}
}

// pageSize leaves room for a filter within the arguments that a statement can have.
const pageSize = sqlstore.MaxList - 10

// pages yields letters whose Body is the value of an expression. An error comes last, and without letters.
func (c *Client) pages(ctx context.Context, f Filter, body string) iter.Seq2[[]Letter, error] {
	selectPage := func(also string, args ...any) ([]Letter, error) {
		where, filterArgs := f.where()
		return sqlstore.Select(ctx, c.console, func(l *Letter) []any {
			return []any{
				&l.ID, &l.Scope, &l.Queue, &l.MessageID, &l.Key, &l.Attempts, &l.Reason, &l.LastError, &l.Body, &l.External, &l.redrivable,
				instant{&l.SentAt}, instant{&l.FailedAt}, instant{&l.RedrivenAt}, instant{&l.DiscardedAt}, instant{&l.firstSent},
			}
		}, `SELECT id, scope, queue, message_id, idempotency_key, attempts, reason, last_error, `+body+`, external_effect, redrivable,
			sent_at, failed_at, redriven_at, discarded_at, CASE WHEN external_effect = 1 THEN (
				SELECT MIN(e.sent_at) FROM qgen_dead_letters e WHERE e.scope = d.scope AND e.idempotency_key = d.idempotency_key) END
			FROM qgen_dead_letters d WHERE `+where+also+` ORDER BY failed_at, id LIMIT ?`, slices.Concat(filterArgs, args, []any{pageSize})...)
	}
	return func(yield func([]Letter, error) bool) {
		if f.IDs != nil {
			for ids := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(f.IDs))), pageSize) {
				if page, err := selectPage(`id IN `+sqlstore.Placeholders(len(ids)), sqlstore.Args(ids)...); !yield(page, err) || err != nil {
					return
				}
			}
			return
		}
		for at, id := int64(0), ""; ; {
			page, err := selectPage(`failed_at >= ? AND (failed_at > ? OR id > ?)`, at, at, id)
			if len(page) > 0 {
				at, id = page[len(page)-1].FailedAt.UnixMilli(), page[len(page)-1].ID
			}
			if full := len(page) == pageSize; !yield(page, err) || err != nil || !full {
				return
			}
		}
	}
}

// where returns conditions that each end in AND.
func (f Filter) where() (where string, args []any) {
	add := func(set bool, condition string, values ...any) {
		if set {
			where, args = where+condition+" AND ", append(args, values...)
		}
	}
	add(!f.Closed, "open_as IS NOT NULL")
	add(f.Scope != nil, "scope = ?", f.Scope)
	add(f.Queue != "", "queue = ?", f.Queue)
	add(f.Key != "", "idempotency_key = ?", f.Key)
	add(f.Reason != "", "reason = ?", string(f.Reason))
	add(!f.After.IsZero(), "failed_at > ?", f.After.UnixMilli())
	add(!f.Before.IsZero(), "failed_at < ?", f.Before.UnixMilli())
	return where, args
}
