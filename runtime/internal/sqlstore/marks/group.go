package marks

import (
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Group holds the marks of a transaction that many bids share. It locks them all before the first handler runs,
// and raises them after the last. So a handler that fails and is rolled back to a savepoint has raised none.
type Group struct {
	table        *Table
	scope, queue string
	marks        map[string]string // by entity, as they were when they were locked
}

// noMark is the version of a row that was inserted only to lock its entity. It is lower than any other.
const noMark = ""

// LockIn locks the marks of the bids with the given indexes, until the transaction ends. There must be at least
// one, and all must have the same scope and queue.
func (t *Table) LockIn(r sqldb.Runner, bids []driver.Bid, indexes []int) (*Group, error) {
	g := &Group{table: t, scope: bids[0].Scope, queue: bids[0].Queue, marks: map[string]string{}}
	for _, i := range indexes {
		g.marks[bids[i].Entity] = noMark
	}
	if err := g.write(r, g.marks, "qgen_marks.version"); err != nil {
		return nil, err
	}

	entities := slices.Collect(maps.Keys(g.marks))
	query := "SELECT entity, version FROM " + t.dialect.TableByKey +
		whereEntityIn + sqldb.Placeholders(len(entities)) + t.dialect.ForUpdate
	var entity, version string
	err := r.Each(query, g.entityArgs(r, entities), []any{&entity, &version}, func() { g.marks[entity] = version })
	return g, err
}

// Admit returns those of the indexes whose work may run, in their order, and marks the members of stale bids.
// It leaves a bid untried if an earlier one has a higher version: whether it is stale depends on that one's commit.
func (g *Group) Admit(bids []driver.Bid, indexes []int, members []driver.Member) (admitted []int) {
	highest := map[string]string{}
	for _, i := range indexes {
		b := &bids[i]
		switch {
		case b.Version < g.marks[b.Entity]:
			members[i].Stale = true
		case b.Version >= highest[b.Entity]:
			highest[b.Entity] = b.Version
			admitted = append(admitted, i)
		}
	}
	return admitted
}

// RaiseIn raises the marks to the versions of the members that have won. It is the last step before the commit.
func (g *Group) RaiseIn(r sqldb.Runner, bids []driver.Bid, members []driver.Member) error {
	raised := map[string]string{}
	for i := range bids {
		if b := &bids[i]; members[i].Won && b.Version > g.marks[b.Entity] {
			raised[b.Entity] = max(raised[b.Entity], b.Version)
		}
	}
	if len(raised) > 0 {
		if err := g.write(r, raised, g.table.dialect.NewVersion); err != nil {
			return err
		}
	}

	var unused []string
	for entity, mark := range g.marks {
		if mark == noMark && raised[entity] == noMark {
			unused = append(unused, entity)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	query := r.Dialect.DeleteListed("qgen_marks", "entity", len(unused), "scope = ? AND queue = ?")
	return r.Exec(query, r.WithFreshPlan(append(sqldb.Args(unused), g.scope, g.queue)...)...)
}

// write upserts a version for each entity. The expression ifExists gives the value for a mark that exists.
// Every group takes its entities in the same order, so that no two can deadlock over them.
func (g *Group) write(r sqldb.Runner, versions map[string]string, ifExists string) error {
	args := make([]any, 0, 4*len(versions))
	for _, entity := range slices.Sorted(maps.Keys(versions)) {
		args = append(args, g.scope, g.queue, entity, versions[entity])
	}
	return r.Exec(g.table.upsert(len(versions), ifExists), args...)
}

// entityArgs returns the arguments of whereEntityIn.
func (g *Group) entityArgs(r sqldb.Runner, entities []string) []any {
	return r.WithFreshPlan(append([]any{g.scope, g.queue}, sqldb.Args(entities)...)...)
}
