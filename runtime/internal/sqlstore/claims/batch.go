package claims

import (
	"cmp"
	"context"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// LookUpBeforeBatch must be called before the transaction of [Table.MarkAllDoneIn] begins. If the dialect needs
// that, it marks the member of each bid whose key has a claim as lost.
func (t *Table) LookUpBeforeBatch(ctx context.Context, bids []driver.Bid, members []driver.Member) error {
	if !t.dialect.LookUpBeforeBatch {
		return nil
	}
	return t.db.Read(ctx, func(r sqldb.Runner) error { return t.newBatch(r, bids, members).lookUp() })
}

// MarkAllDoneIn makes the unclaimed keys of bids done in a transaction, and returns the indexes of
// those bids. It marks the member of each other bid as lost. There must be at least one bid, and all
// must have the same scope and queue, and different keys.
func (t *Table) MarkAllDoneIn(r sqldb.Runner, bids []driver.Bid, members []driver.Member) (won []int, _ error) {
	batch := t.newBatch(r, bids, members)
	// Every batch takes its keys in the same order, so that no two can deadlock over them.
	slices.SortFunc(batch.bids, func(a, b *driver.Bid) int { return cmp.Compare(a.Key, b.Key) })
	if len(batch.bids) == 0 {
		return nil, nil
	}
	if err := t.dialect.InsertBatch(batch); err != nil {
		return nil, err
	}

	won = make([]int, 0, len(members))
	for i, m := range members {
		if !m.Lost {
			won = append(won, i)
		}
	}
	return won, nil
}

// DeleteAllIn deletes the claims on keys in a transaction. There must be at least one key.
func (t *Table) DeleteAllIn(r sqldb.Runner, scope string, keys []string) error {
	query := r.Dialect.DeleteListed("qgen_processed_messages", "idempotency_key", len(keys), "scope = ?")
	args := append(sqldb.Args(keys), scope)
	return r.Exec(query, r.WithFreshPlan(args...)...)
}

// A Batch is a set of bids whose keys are being claimed together.
type Batch struct {
	runner  sqldb.Runner
	table   string                    // see [Dialect.TableByKey]
	bids    []*driver.Bid             // those that are still being worked on, sorted by key
	members map[string]*driver.Member // the results, by key
}

// newBatch returns the batch of the bids that have not lost so far.
func (t *Table) newBatch(r sqldb.Runner, bids []driver.Bid, members []driver.Member) *Batch {
	batch := &Batch{
		runner:  r,
		table:   t.dialect.TableByKey,
		bids:    make([]*driver.Bid, 0, len(bids)),
		members: make(map[string]*driver.Member, len(bids)),
	}
	for i := range bids {
		if !members[i].Lost {
			batch.bids = append(batch.bids, &bids[i])
			batch.members[bids[i].Key] = &members[i]
		}
	}
	return batch
}

// A BatchInserter inserts a done claim for each unclaimed key of a batch, in the order of the keys.
// It marks the other bids as lost, with the claim that they lost to if the transaction can see it.
type BatchInserter func(*Batch) error

const (
	insertBatchInto = `INSERT INTO qgen_processed_messages
		(state, token, lease_until, updated_at, scope, queue, idempotency_key, fingerprint, message_id)`
	// doneValues are the values of the first four columns of insertBatchInto.
	doneValues = `'done', '', {now}, {now}`
)

// InsertEach is the [BatchInserter] for a database in which a statement costs no round trip.
func InsertEach(batch *Batch) error {
	if err := batch.insertEach(); err != nil {
		return err
	}
	return batch.lookUpLost()
}

func (batch *Batch) insertEach() error {
	var now int64
	if _, err := batch.runner.First("SELECT {now}", nil, &now); err != nil {
		return err
	}

	const query = insertBatchInto + " VALUES ('done', '', ?, ?, ?, ?, ?, ?, ?) {if new}"
	for _, b := range batch.bids {
		won, err := batch.runner.Change(query, now, now, b.Scope, b.Queue, b.Key, b.Fingerprint, b.MessageID)
		if err != nil {
			return err
		}
		batch.members[b.Key].Lost = !won
	}
	return nil
}

// InsertFromArrays is the [BatchInserter] for PostgreSQL. One statement takes an array for each
// column, and returns the keys that were new.
func InsertFromArrays(batch *Batch) error {
	var keys, fingerprints, messageIDs sqldb.Array
	for _, b := range batch.bids {
		batch.members[b.Key].Lost = true // until the statement returns its key
		keys.AddText(b.Key)
		fingerprints.AddText(b.Fingerprint)
		messageIDs.AddText(b.MessageID)
	}

	const query = insertBatchInto + " SELECT " + doneValues + `, ?, ?, *
		FROM unnest(?::text[], ?::text[], ?::text[]) ON CONFLICT DO NOTHING RETURNING idempotency_key`
	first := batch.bids[0]
	args := []any{first.Scope, first.Queue, keys.Literal(), fingerprints.Literal(), messageIDs.Literal()}
	var key string
	err := batch.runner.Each(query, args, []any{&key}, func() { batch.members[key].Lost = false })
	if err != nil {
		return err
	}
	return batch.lookUpLost()
}

// InsertAllOrEach is the [BatchInserter] for a database that cannot say which rows of an INSERT were new. It needs
// [Dialect.LookUpBeforeBatch]. It reads no table, so at repeatable read the handler takes the first snapshot.
func InsertAllOrEach(batch *Batch) error {
	const row = "(" + doneValues + ", ?, ?, ?, ?, ?)"
	args := make([]any, 0, 5*len(batch.bids))
	for _, b := range batch.bids {
		args = append(args, b.Scope, b.Queue, b.Key, b.Fingerprint, b.MessageID)
	}
	err := batch.runner.Exec(insertBatchInto+" VALUES "+sqldb.Rows(row, len(batch.bids)), args...)
	if batch.runner.Dialect.Errors.IsDuplicate(err) {
		return batch.insertEach() // Another transaction has claimed one of the keys since the lookup.
	}
	return err
}

func (batch *Batch) hasLost(b *driver.Bid) bool { return batch.members[b.Key].Lost }

// lookUpLost reads the claims that the lost bids have lost to.
func (batch *Batch) lookUpLost() error {
	batch.bids = slices.DeleteFunc(batch.bids, func(b *driver.Bid) bool { return !batch.hasLost(b) })
	return batch.lookUp()
}

// lookUp marks as lost each bid whose key has a claim that the transaction can see.
func (batch *Batch) lookUp() error {
	if len(batch.bids) == 0 {
		return nil
	}
	query := "SELECT " + rowColumns + ", idempotency_key FROM " + batch.table +
		whereKeyIn + sqldb.Placeholders(len(batch.bids))
	args := []any{batch.bids[0].Scope}
	for _, b := range batch.bids {
		args = append(args, b.Key)
	}

	var found row
	var key string
	return batch.runner.Each(query, batch.runner.WithFreshPlan(args...), append(found.dest(), &key), func() {
		*batch.members[key] = driver.Member{Lost: true, Claim: found.claim()}
	})
}
