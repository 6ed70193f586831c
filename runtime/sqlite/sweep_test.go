package sqlite_test

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"sync/atomic"
	"testing"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime/sqlite"
)

// rowsRead counts how often SQLite has read the state of a claim.
var rowsRead atomic.Int64

func init() {
	modernc.MustRegisterDeterministicScalarFunction("counted", 1,
		func(_ *modernc.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) {
			rowsRead.Add(1)
			return args[0], nil
		})
}

func TestAStepOfTheSweepReadsOnlyItsOwnClaims(t *testing.T) {
	ctx := t.Context()
	pool, err := sql.Open("sqlite", tempFile(t))
	ok(t, err)
	defer func() { ok(t, pool.Close()) }()
	db, err := sqlite.New(ctx, pool)
	ok(t, err)
	db.Pool().MustExecContext(ctx, `
		ALTER TABLE qgen_processed_messages RENAME COLUMN state TO stored_state;
		ALTER TABLE qgen_processed_messages ADD COLUMN state TEXT AS (counted(stored_state));
		WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
		INSERT INTO qgen_processed_messages
		SELECT '', n, 'q', IIF(n < 2000, 'running', 'done'), '', 0, '', '', n FROM numbers`)

	_, err = db.Sweep(ctx, "", "q", time.Hour) // The first call passes over the running claims.
	ok(t, err)
	rowsRead.Store(0)
	swept, err := db.Sweep(ctx, "", "q", time.Hour)
	ok(t, err)
	if read := int(rowsRead.Load()); swept == 0 || read == 0 || read > 5*swept {
		t.Errorf("a step read %d claims to sweep %d", read, swept)
	}
}
