package queue

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file keeps the table qgen_cancellable, which has an entry for each message with a cancel id.

// isUnfetched is the condition for an entry whose message can still be cancelled. With EXISTS, a database might choose
// to read all messages.
const isUnfetched = `cancel_id = COALESCE(
	(SELECT m.receipt FROM {qualifier}qgen_messages m WHERE m.seq = qgen_cancellable.seq), '')`

// An Indexer is a way to insert messages together with their entries, which needs the seq of each new row.
type Indexer interface {
	// insertsSingly reports whether each statement must insert only one message.
	insertsSingly() bool
	insert(ctx context.Context, t *Table, tx Tx, inserts []delayedInsert) error
}

// IndexInSameStatement is the [Indexer] for a database whose WITH can insert. It takes the place of [Dialect.Notify].
type IndexInSameStatement string

func (IndexInSameStatement) insertsSingly() bool { return false }

func (wrapper IndexInSameStatement) insert(ctx context.Context, t *Table, tx Tx, inserts []delayedInsert) error {
	for _, insert := range inserts {
		if err := t.execAnnounced(ctx, tx, insert, string(wrapper)); err != nil {
			return err
		}
	}
	return nil
}

// IndexNewestRows is the [Indexer] for SQLite, where a transaction's new rows are the last of the table. It reads no
// result, so it also works in a transaction that buffers its writes.
type IndexNewestRows struct{}

func (IndexNewestRows) insertsSingly() bool { return false }

func (IndexNewestRows) insert(ctx context.Context, t *Table, tx Tx, inserts []delayedInsert) error {
	for _, insert := range inserts {
		if err := t.execAnnounced(ctx, tx, insert, ""); err != nil {
			return err
		}
		var args []any
		for _, row := range insert.rows {
			args = append(args, row.id)
		}
		// SQLite gives the seq of a deleted message to a new one, so an old entry may be in the way.
		query := `INSERT OR REPLACE INTO qgen_cancellable (seq, cancel_id, due_at) SELECT * FROM (
			SELECT seq, receipt, due_at FROM qgen_messages WHERE id IN ` + sqldb.Placeholders(len(args)) + `
			ORDER BY seq DESC LIMIT ?) WHERE receipt IS NOT NULL`
		if _, err := tx.Exec(ctx, query, append(args, len(args))...); err != nil {
			return err
		}
	}
	return nil
}

// IndexByInsertID is the [Indexer] for MySQL, which tells only the seq of the first row that a statement inserts.
type IndexByInsertID struct{}

func (IndexByInsertID) insertsSingly() bool { return true }

func (IndexByInsertID) insert(ctx context.Context, t *Table, tx Tx, inserts []delayedInsert) error {
	var entries [][]any
	for _, insert := range inserts {
		result, err := tx.Exec(ctx, t.Qualify(insert.query), insert.args...)
		if err != nil {
			return err
		}
		seq, err := result.LastInsertId()
		if err != nil {
			return err
		}
		if row := insert.rows[0]; row.cancelID != "" {
			entries = append(entries, []any{seq, row.cancelID, row.at, row.delay})
		}
	}

	for part := range slices.Chunk(entries, driver.MaxBatchCount) {
		query := `INSERT INTO {qualifier}qgen_cancellable (seq, cancel_id, due_at) VALUES ` +
			sqldb.Rows(`(?, ?, GREATEST(?, {now} + ?))`, len(part)) +
			` ON DUPLICATE KEY UPDATE cancel_id = VALUES(cancel_id), due_at = VALUES(due_at)`
		if _, err := tx.Exec(ctx, t.Qualify(query), slices.Concat(part...)...); err != nil {
			return err
		}
	}
	return nil
}

// deleteEntries returns the finished SQL that deletes a number of entries by their seq. It keeps the entry of a
// message that can be cancelled, which may be a new one with an old seq.
func (t *Table) deleteEntries(count int) string {
	return t.Qualify(t.config.Dialect.deleteFrom("{qualifier}qgen_cancellable") +
		" WHERE seq IN " + sqldb.Placeholders(count) + " AND NOT " + isUnfetched)
}

func (t *Table) deleteEntriesOf(r sqldb.Runner, seqs []int64) error {
	for part := range slices.Chunk(seqs, sqldb.ShortList) {
		_, err := r.Conn.ExecContext(r.Context, t.deleteEntries(len(part)), r.WithFreshPlan(sqldb.Args(part)...)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// forgetSettled deletes the entries of messages that have been fetched. It runs no statement unless one of them was
// sent to a cancellable queue.
func (t *Table) forgetSettled(r sqldb.Runner, settlements []driver.Settlement) error {
	var seqs []int64
	for _, s := range settlements {
		if receipt := receiptOf(s.Message); receipt.cancellable {
			seqs = append(seqs, receipt.seq)
		}
	}
	if len(seqs) == 0 || t.config.Outdated != nil {
		return nil
	}
	if err := t.deleteEntriesOf(r, seqs); err != nil {
		return err
	}
	return t.deleteForgottenEntries(r)
}

const (
	// forgottenAfter is how long an entry must have been due before it is checked, and how long a process waits
	// after a check that has found little.
	forgottenAfter = time.Minute
	// maxChecked is how many entries one check reads.
	maxChecked = 500
)

// deleteForgottenEntries deletes some of the entries that have outlived their messages, as after a crash, or after a
// program of the first release has consumed them.
func (t *Table) deleteForgottenEntries(r sqldb.Runner) error {
	if last := t.lastEntryCheck.Load(); last != nil && time.Since(*last) < forgottenAfter {
		return nil
	}
	query := t.Qualify(`SELECT seq, CASE WHEN ` + isUnfetched + ` THEN 1 ELSE 0 END FROM {qualifier}qgen_cancellable
		WHERE due_at < {now} - ? ORDER BY due_at LIMIT ?`)
	var seq, unfetched int64
	var seqs []int64
	args := r.WithFreshPlan(sqldb.Millis(forgottenAfter), maxChecked)
	err := sqldb.EachRow(r.Context, r.Conn, query, args, []any{&seq, &unfetched}, func() {
		if unfetched == 0 {
			seqs = append(seqs, seq)
		}
	})
	if err != nil {
		return err
	}
	if len(seqs) < maxChecked/2 {
		t.lastEntryCheck.Store(new(time.Now()))
	}
	return t.deleteEntriesOf(r, seqs)
}
