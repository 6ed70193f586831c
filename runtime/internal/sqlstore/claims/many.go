package claims

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// The methods in this file serve many bids with one statement, outside any transaction. Their SQL is SQLite's.

// These are expressions for the fields of a bid, in the argument mark of [Table.LookUpAll].
const (
	BidScope  = "bid.value ->> 0"
	bidKey    = "bid.value ->> 1"
	BidQueue  = "bid.value ->> 2"
	BidEntity = "bid.value ->> 3"
)

// A Found is what the tables hold for one bid.
type Found struct {
	Claim driver.Claim
	Mark  string // of the bid's entity; empty if it has none
}

// LookUpAll returns what there is for each of bids. The argument mark is an expression for a bid's mark, or NULL.
func (t *Table) LookUpAll(ctx context.Context, bids []driver.Bid, mark string) ([]Found, error) {
	// The bids are passed as one argument, because Cloudflare allows only 100.
	fields := make([][4]string, len(bids))
	for i, b := range bids {
		fields[i] = [...]string{b.Scope, b.Key, b.Queue, b.Entity}
	}
	list, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	query := `SELECT COALESCE(state, ''), COALESCE(token, ''), COALESCE(fingerprint, ''),
		COALESCE(lease_until - {now}, 0), COALESCE(` + mark + `, ''), bid.key
		FROM json_each(?) AS bid
		LEFT JOIN qgen_processed_messages ON scope = ` + BidScope + ` AND idempotency_key = ` + bidKey

	found := make([]Found, len(bids))
	err = t.db.Read(ctx, func(r sqldb.Runner) error {
		var claim row
		var version string
		var index int
		return r.Each(query, []any{string(list)}, append(claim.dest(), &version, &index), func() {
			found[index] = Found{Claim: claim.claim(), Mark: version}
		})
	})
	return found, err
}

// MaxAcquired is the most bids for one call of [Table.AcquireAll]. Each takes eight arguments.
const MaxAcquired = sqldb.ShortList / 8

// AcquireAll is [Table.Acquire] for bids that replace no claim, and reports for each whether it won. A bid also wins
// against its own claim, so it can be repeated after a call whose result is unknown.
func (t *Table) AcquireAll(ctx context.Context, bids []driver.Bid) ([]bool, error) {
	query := insertInto + " VALUES " + sqldb.Rows("("+insertValues+")", len(bids)) + `
		ON CONFLICT (scope, idempotency_key) DO UPDATE SET lease_until = excluded.lease_until
		WHERE state = 'running' AND token = excluded.token
		RETURNING scope, idempotency_key, token`
	var args []any
	for _, b := range bids {
		args = append(args, bidArgs(b, running)...)
	}

	won := make([]bool, len(bids))
	err := t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		var scope, key, token string
		isWinner := func(b driver.Bid) bool { return b.Scope == scope && b.Key == key && b.Token == token }
		return r.Each(query, args, []any{&scope, &key, &token}, func() {
			if i := slices.IndexFunc(bids, isWinner); i >= 0 {
				won[i] = true
			}
		})
	})
	return won, err
}
