package claims

import (
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A BatchInserter inserts a done claim for each unclaimed key of a batch, in the order of the keys.
// It marks the other bids as lost, with the claim that they lost to if the transaction can see it.
type BatchInserter func(*Batch) error

const (
	insertBatchInto = `INSERT INTO qgen_processed_messages
		(state, token, lease_until, updated_at, scope, queue, idempotency_key, fingerprint, message_id)`
	returningNewKeys = ` ON CONFLICT DO NOTHING RETURNING idempotency_key`
)

// InsertReturning is the [BatchInserter] for SQLite. It uses statements of three sizes, so that they stay prepared.
func InsertReturning(batch *Batch) error {
	var now int64
	if _, err := batch.runner.First("SELECT {now}", nil, &now); err != nil {
		return err
	}

	const row = "('done', '', ?1, ?1, ?2, ?3, ?, ?, ?)" // Each plain ? has the number after the highest so far.
	rest := batch.bids
	for _, size := range []int{64, 8, 1} {
		query := insertBatchInto + " VALUES " + sqldb.Rows(row, size) + returningNewKeys
		for ; len(rest) >= size; rest = rest[size:] {
			args := append(make([]any, 0, 3+3*size), now, rest[0].Scope, rest[0].Queue)
			for _, b := range rest[:size] {
				args = append(args, b.Key, b.Fingerprint, b.MessageID)
			}
			if err := batch.insertNew(rest[:size], query, args); err != nil {
				return err
			}
		}
	}
	batch.keepLost()
	return batch.lookUp()
}

// InsertFromArrays is the [BatchInserter] for PostgreSQL. One statement takes an array for each column.
func InsertFromArrays(batch *Batch) error {
	var keys, fingerprints, messageIDs sqldb.Array
	for _, b := range batch.bids {
		keys.AddText(b.Key)
		fingerprints.AddText(b.Fingerprint)
		messageIDs.AddText(b.MessageID)
	}

	// The subqueries keep the server from working out the time again for each row.
	const query = insertBatchInto + ` SELECT 'done', '', (SELECT {now}), (SELECT {now}), ?, ?,
		unnest(?::text[]), unnest(?::text[]), unnest(?::text[])` + returningNewKeys
	first := batch.bids[0]
	args := []any{first.Scope, first.Queue, keys.Literal(), fingerprints.Literal(), messageIDs.Literal()}
	if err := batch.insertNew(batch.bids, query, args); err != nil {
		return err
	}
	batch.keepLost()
	return batch.lookUpFromArray()
}

// lookUpFromArray is [Batch.lookUp] for PostgreSQL. It searches for each key by itself. Given a list of keys, the
// planner reads all claims of a scope that its statistics do not know.
func (batch *Batch) lookUpFromArray() error {
	if len(batch.bids) == 0 {
		return nil
	}
	var keys sqldb.Array
	for _, b := range batch.bids {
		keys.AddText(b.Key)
	}
	const query = `SELECT claim.*, wanted FROM unnest(?::text[]) AS wanted, LATERAL (
		SELECT ` + rowColumns + ` FROM qgen_processed_messages WHERE scope = ? AND idempotency_key = wanted LIMIT 1
	) AS claim`
	return batch.markLost(query, []any{keys.Literal(), batch.bids[0].Scope})
}

// insertNew runs a statement that returns the keys that it has claimed for bids, and marks the other bids as lost.
func (batch *Batch) insertNew(bids []*driver.Bid, query string, args []any) error {
	for _, b := range bids {
		batch.members[b.Key].Lost = true
	}
	var key string
	return batch.runner.Each(query, args, []any{&key}, func() { batch.members[key].Lost = false })
}

// InsertAllOrEach is the [BatchInserter] for a database that cannot say which rows of an INSERT were new. It needs
// [Dialect.LookUpBeforeBatch]. It reads no table, so at repeatable read the handler takes the first snapshot.
func InsertAllOrEach(batch *Batch) error {
	const row = "('done', '', {now}, {now}, ?, ?, ?, ?, ?)"
	args := make([]any, 0, 5*len(batch.bids))
	for _, b := range batch.bids {
		args = append(args, b.Scope, b.Queue, b.Key, b.Fingerprint, b.MessageID)
	}
	err := batch.runner.Exec(insertBatchInto+" VALUES "+sqldb.Rows(row, len(batch.bids)), args...)
	if !batch.runner.Dialect.Errors.IsDuplicate(err) {
		return err
	}

	// Another transaction has claimed one of the keys since the lookup.
	const insertOne = insertBatchInto + " VALUES " + row + " {if new}"
	for _, b := range batch.bids {
		won, err := batch.runner.Change(insertOne, b.Scope, b.Queue, b.Key, b.Fingerprint, b.MessageID)
		if err != nil {
			return err
		}
		batch.members[b.Key].Lost = !won
	}
	return nil
}
