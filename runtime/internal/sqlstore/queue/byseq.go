package queue

import (
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file runs statements on rows that are chosen by their seq, up to a thousand at a time.

// execOnRows runs a statement, which has no WHERE clause, on the given rows.
func (d *Dialect) execOnRows(r sqldb.Runner, statement string, seqs []int64, args ...any) error {
	return d.execOnEachPart(r, statement+" WHERE ", seqs, args)
}

// execOnLeased runs a statement, which has no WHERE clause, on the rows of msgs. It skips each message
// that has been fetched again since, as that has a new receipt.
func (d *Dialect) execOnLeased(r sqldb.Runner, msgs []*driver.Message, statement string, args ...any) error {
	byToken := seqsByToken(msgs)
	if d.CombinesFetches && len(byToken) > 1 && len(msgs) <= d.maxList(r) {
		condition, conditionArgs := d.isLeasedUnder(byToken)
		return r.Exec(statement+" WHERE "+condition, r.WithFreshPlan(slices.Concat(args, conditionArgs)...)...)
	}
	for token, seqs := range byToken {
		err := d.execOnEachPart(r, statement+" WHERE receipt = ? AND ", seqs, append(slices.Clip(args), token))
		if err != nil {
			return err
		}
	}
	return nil
}

func seqsByToken(msgs []*driver.Message) map[string][]int64 {
	byToken := map[string][]int64{}
	for _, m := range msgs {
		receipt := receiptOf(m)
		byToken[receipt.token] = append(byToken[receipt.token], receipt.seq)
	}
	return byToken
}

// execOnEachPart ends a statement with the condition for the given rows, and runs it. If those are too many for one
// statement, it runs several.
func (d *Dialect) execOnEachPart(r sqldb.Runner, start string, seqs []int64, args []any) error {
	seqs = slices.Clone(seqs)
	slices.Sort(seqs)
	size := d.maxList(r)
	if d.UsesRanges && isRange(seqs) {
		size = driver.MaxBulkCount
	}
	for part := range slices.Chunk(seqs, size) {
		condition, seqArgs := d.isOneOf(part)
		if err := r.Exec(start+condition, r.WithFreshPlan(slices.Concat(args, seqArgs)...)...); err != nil {
			return err
		}
	}
	return nil
}

// isLeasedUnder returns the condition for the rows that are listed under the token which they have now.
//
// The first part finds the rows. The second is a CASE, so that no planner tries to use it for that.
func (d *Dialect) isLeasedUnder(byToken map[string][]int64) (condition string, args []any) {
	var all []int64
	var cases strings.Builder
	var caseArgs []any
	for token, seqs := range byToken {
		slices.Sort(seqs)
		all = append(all, seqs...)
		isListed, seqArgs := d.isOneOf(seqs)
		cases.WriteString(" WHEN ? THEN " + isListed)
		caseArgs = append(append(caseArgs, token), seqArgs...)
	}
	slices.Sort(all)
	condition, args = d.isOneOf(all)
	return condition + " AND CASE receipt" + cases.String() + " END", append(args, caseArgs...)
}

// isOneOf returns the condition for the rows with the given seqs, which must be sorted. There must be at least one.
func (d *Dialect) isOneOf(seqs []int64) (condition string, args []any) {
	switch {
	case d.UsesRanges && isRange(seqs):
		return "seq BETWEEN ? AND ?", []any{seqs[0], seqs[len(seqs)-1]}
	case d.SeqInArray != "":
		var array sqldb.Array
		for _, seq := range seqs {
			array.AddInt(seq)
		}
		return d.SeqInArray, []any{array.Literal()}
	}
	return "seq IN " + sqldb.Placeholders(len(seqs)), sqldb.Args(seqs)
}

// maxList returns how many seqs one statement may list.
func (d *Dialect) maxList(r sqldb.Runner) int {
	if d.SeqInArray != "" {
		return driver.MaxBulkCount
	}
	return r.Dialect.MaxList()
}

// isRange reports whether each number is one more than the number before it.
func isRange(seqs []int64) bool {
	for i, seq := range seqs {
		if seq != seqs[0]+int64(i) {
			return false
		}
	}
	return true
}
