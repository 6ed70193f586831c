package acceptance

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// CreateTallies creates the table that [Tally] needs.
const CreateTallies = `CREATE TABLE tallies (id VARCHAR(50) PRIMARY KEY, n BIGINT NOT NULL)`

// Tally counts an effect with the given id, and returns how many had committed before it. It is for a handler with
// group_commit on MySQL, which cannot count its rows: a SELECT without FOR UPDATE would take it out of its group.
//
// Tally locks the id, so its results show two effects that commit in the wrong order, but not two that only overlap.
func Tally(ctx context.Context, tx runtime.Tx, id string) (earlier int, _ error) {
	const upsert = `INSERT INTO tallies VALUES (?, 0) ON DUPLICATE KEY UPDATE n = n + 1`
	if _, err := tx.ExecContext(ctx, upsert, id); err != nil {
		return 0, err
	}
	err := tx.GetContext(ctx, &earlier, `SELECT n FROM tallies WHERE id = ? FOR UPDATE`, id)
	return earlier, err
}
