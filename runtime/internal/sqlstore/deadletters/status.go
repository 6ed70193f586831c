package deadletters

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Count counts the open letters of a queue that have one reason, and would be redriven to one lane, or to one
// result of [queue.GroupOf].
type Count struct {
	Queue, Lane string
	Reason      driver.Reason
	Open        int
}

// CountOpen counts the open letters.
func (t *Table) CountOpen(ctx context.Context) ([]Count, error) {
	const query = `SELECT queue, ` + queue.LaneGroup + `, reason, COUNT(*) FROM qgen_dead_letters
		WHERE open_as IS NOT NULL GROUP BY 1, 2, 3`
	columns := func(c *Count) []any { return []any{&c.Queue, &c.Lane, &c.Reason, &c.Open} }
	return sqldb.Select(ctx, t.db, columns, query)
}

// Locations returns where the open and closed letters came from. The location with the most recent
// letter comes last.
func (t *Table) Locations(ctx context.Context) ([]queue.Location, error) {
	const query = `SELECT queue, ` + queue.LaneGroup + ` FROM qgen_dead_letters GROUP BY 1, 2 ORDER BY MAX(failed_at)`
	columns := func(l *queue.Location) []any { return []any{&l.Queue, &l.Lane} }
	return sqldb.Select(ctx, t.db, columns, query)
}

// Queues returns each queue that has an open or a closed letter.
func (t *Table) Queues(ctx context.Context) ([]queue.Scoped, error) {
	return sqldb.Select(ctx, t.db, queue.ScopedColumns, `SELECT DISTINCT queue, scope FROM qgen_dead_letters`)
}
