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

// keepLost removes the bids that have won from those that are being worked on.
func (batch *Batch) keepLost() {
	batch.bids = slices.DeleteFunc(batch.bids, func(b *driver.Bid) bool { return !batch.members[b.Key].Lost })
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
	return batch.markLost(query, args)
}

// markLost runs a query for rowColumns and a key, and marks the bid for each such key as lost to that claim.
func (batch *Batch) markLost(query string, args []any) error {
	var found row
	var key string
	return batch.runner.Each(query, batch.runner.WithFreshPlan(args...), append(found.dest(), &key), func() {
		*batch.members[key] = driver.Member{Lost: true, Claim: found.claim()}
	})
}
