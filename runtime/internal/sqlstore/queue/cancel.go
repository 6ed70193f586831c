package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A message that can be cancelled is stored with a cancel id in the column receipt. Each fetch overwrites that column,
// also one by a program of the first release, and nothing ever puts the id back. So a message has never been fetched
// for as long as it has its cancel id, and the lock on its row decides between a cancel and a fetch.
//
// The table qgen_cancellable only serves as an index on those ids, since qgen_messages cannot be given one.

// cancelPrefix starts each cancel id. The token of a fetch has no colon.
const cancelPrefix = "cancel:"

// cancelID returns the cancel id of the messages with a key. It is stored, so it must never change.
func cancelID(lane, queue, key string) string {
	return cancelPrefix + sqldb.Hash(lane, queue, key)[:40]
}

func hasCancelKey(m driver.Outgoing) bool { return m.CancelKey != "" && isDelayed(m) }

func (t *Table) errCancelNeedsTables() error {
	return fmt.Errorf("a cancellable queue needs the latest tables: %w", t.config.Outdated)
}

// Cancel is like [Table.CancelIn], in a transaction of the store's own.
func (t *Table) Cancel(ctx context.Context, route driver.Route, q driver.Queue, key string) (removed bool, err error) {
	cancel := func(r sqldb.Runner) (err error) {
		removed, err = t.cancel(r.Context, withFreshPlans(r), route, q, key)
		return err
	}
	if t.db.CanReadAfterWrite() {
		// A statement outside a transaction is repeated if its answer is lost, and would then report no message.
		err = t.db.WriteAtomically(ctx, cancel)
	} else {
		err = t.db.Write(ctx, sqldb.Normal, cancel)
	}
	return removed && err == nil, err
}

// CancelIn implements [driver.OutboxCanceller]. It returns the errors of tx unchanged.
func (t *Table) CancelIn(ctx context.Context, tx Tx, route driver.Route, q driver.Queue, key string) (bool, error) {
	if !t.db.CanReadAfterWrite() {
		return false, errors.New("a transaction of this database sends its writes only when it commits, so it " +
			"cannot tell whether it has removed a message; cancel through the runtime.Config, outside the transaction")
	}
	return t.cancel(ctx, tx, route, q, key)
}

func (t *Table) cancel(ctx context.Context, tx Tx, route driver.Route, q driver.Queue, key string) (bool, error) {
	if t.config.Outdated != nil {
		return false, t.errCancelNeedsTables()
	}
	id := cancelID(t.Lane(route, q.Name), q.Name, key)

	// This takes no lock. On MySQL, a lock on a row that is gone or leased would hold up other senders or an ack.
	query := t.Qualify(`SELECT seq FROM {qualifier}qgen_cancellable WHERE cancel_id = ? AND ` + isUnfetched +
		` ORDER BY seq`)
	var seq int64
	var seqs []int64
	if err := tx.Each(ctx, query, []any{id}, []any{&seq}, func() { seqs = append(seqs, seq) }); err != nil {
		return false, err
	}

	removed := false
	for part := range slices.Chunk(seqs, sqldb.ShortList) {
		n, err := t.deleteUnfetched(ctx, tx, id, part)
		if err != nil {
			return false, err
		}
		removed = removed || n > 0
	}
	return removed, nil
}

// deleteUnfetched deletes those of the given messages that still have a cancel id, and returns how many they were.
func (t *Table) deleteUnfetched(ctx context.Context, tx Tx, id string, seqs []int64) (int64, error) {
	query := t.Qualify(t.config.Dialect.deleteFrom("{qualifier}qgen_messages") +
		" WHERE receipt = ? AND seq IN " + sqldb.Placeholders(len(seqs)))
	result, err := tx.Exec(ctx, query, append([]any{id}, sqldb.Args(seqs)...)...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	if err != nil || n < int64(len(seqs)) {
		// The consumer that has just fetched one of them deletes its entry, and must not wait for tx to do so.
		// The other entries are left for [Table.deleteForgottenEntries].
		return n, err
	}
	_, err = tx.Exec(ctx, t.deleteEntries(len(seqs)), sqldb.Args(seqs)...)
	return n, err
}
