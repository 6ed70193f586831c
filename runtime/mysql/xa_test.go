package mysql

import (
	"database/sql"
	"testing"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

// No server without XA runs here, so this takes the protector away.
func TestWithoutXAOnlyWhatMayCommitIsRefused(t *testing.T) {
	ctx := t.Context()
	pool, err := sql.Open("mysql", testserver.MySQL(t))
	storetest.OK(t, err)
	defer func() { _ = pool.Close() }()
	database, err := describe(ctx, pool, nil)
	storetest.OK(t, err)
	strategy := database.Completer.(completer.Interactive)
	strategy.Protector = nil
	database.Completer = strategy
	s, err := sqlstore.New(ctx, database, nil)
	storetest.OK(t, err)
	won, err := s.Complete(ctx, driver.Bid{Key: "k"}, driver.Route{}, func(tx driver.Tx) error {
		for _, query := range []string{"CALL p()", "# note\nTRUNCATE t", "COMMIT", "SET @@autocommit = 1"} {
			_, err := tx.ExecContext(ctx, query)
			storetest.WantError(t, err, "a handler cannot run")
		}
		for _, query := range []string{"SET @tenant = 1", "CREATE TEMPORARY TABLE t (n INT)", "SAVEPOINT s"} {
			_, err := tx.ExecContext(ctx, query)
			storetest.OK(t, err)
		}
		return nil
	})
	storetest.Equal(t, []any{won, err}, []any{true, nil})
}
