package completer_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

var errFailed = errors.New("the handler has failed")

var buffered = completer.Buffered{WaitUntilIdle: func() {}}

// A fixture is a completer on a database that also has the table effects.
type fixture struct {
	t         *testing.T
	db        *sqlitetest.Database
	claims    *claims.Table
	completer completer.Completer
}

func newFixture(t *testing.T, strategy completer.Strategy) fixture {
	db := sqlitetest.New(t)
	db.Exec("CREATE TABLE effects (name TEXT)")
	table := claims.New(db.DB, sqlstore.SQLite().Claims, "")
	deps := completer.Deps{DB: db.DB, Claims: table, Messages: queue.New(db.DB, queue.Config{})}
	return fixture{t: t, db: db, claims: table, completer: strategy.New(deps)}
}

// writeEffect returns work that records an effect, and then returns result.
func (f fixture) writeEffect(name string, result error) func(driver.Tx) error {
	return func(tx driver.Tx) error {
		_, err := tx.ExecContext(f.t.Context(), "INSERT INTO effects VALUES (?)", name)
		ok(f.t, err)
		return result
	}
}

func (f fixture) complete(key string, work func(driver.Tx) error) (bool, error) {
	return f.completer.Complete(f.t.Context(), driver.Bid{Queue: "q", Key: key}, driver.Route{}, work)
}

func (f fixture) want(effects, doneKeys []string) {
	f.t.Helper()
	equal(f.t, f.db.Strings("SELECT name FROM effects ORDER BY 1"), effects)
	equal(f.t, f.db.Strings("SELECT idempotency_key FROM qgen_processed_messages ORDER BY 1"), doneKeys)
}

func TestWorkCommitsOnceAndOnlyWithItsClaim(t *testing.T) {
	for _, strategy := range []completer.Strategy{completer.Interactive{}, buffered} {
		t.Run(fmt.Sprintf("%T", strategy), func(t *testing.T) {
			f := newFixture(t, strategy)
			_, err := f.complete("k", f.writeEffect("failed", errFailed))
			equal(t, err, errFailed)
			f.want(nil, nil)

			won, err := f.complete("k", f.writeEffect("first", nil))
			equal(t, []any{won, err}, []any{true, nil})
			won, err = f.complete("k", f.writeEffect("duplicate", nil))
			equal(t, []any{won, err}, []any{false, nil})
			f.want([]string{"first"}, []string{"k"})
		})
	}
}

func TestBufferedWorkIsUndoneIfADuplicateFinishesFirst(t *testing.T) {
	f := newFixture(t, buffered)
	// A deferred BEGIN takes no lock until the first write, much as on D1.
	db := sqldb.Buffered{}.Open(f.db.Pool, *f.db.DB.Dialect())
	f.completer = buffered.New(completer.Deps{DB: db, Claims: f.claims})

	won, err := f.complete("k", func(tx driver.Tx) error {
		_, err := f.claims.MarkDone(t.Context(), driver.Bid{Key: "k"})
		ok(t, err)
		return f.writeEffect("late", nil)(tx)
	})
	equal(t, []any{won, err}, []any{false, nil})
	f.want(nil, []string{"k"})
}

func TestBufferedWorkIsUndoneIfANewerVersionFinishesFirst(t *testing.T) {
	f := newFixture(t, buffered)
	db := sqldb.Buffered{}.Open(f.db.Pool, *f.db.DB.Dialect())
	deps := completer.Deps{DB: db, Claims: f.claims, Marks: marks.New(db, marks.OnConflict, nil)}
	complete := func(key, version string, work func(driver.Tx) error) []any {
		bid := driver.Bid{Key: key, Entity: "e", Version: version}
		won, err := buffered.New(deps).Complete(t.Context(), bid, driver.Route{}, work)
		return []any{won, err}
	}

	equal(t, complete("overtaken", "1", func(tx driver.Tx) error {
		equal(t, complete("newer", "2", f.writeEffect("newer", nil)), []any{true, nil})
		return f.writeEffect("overtaken", nil)(tx)
	}), []any{false, driver.ErrStale})
	equal(t, complete("late", "1", f.writeEffect("late", errFailed)), []any{false, driver.ErrStale})
	equal(t, complete("equal", "2", f.writeEffect("equal", nil)), []any{true, nil})
	f.want([]string{"equal", "newer"}, []string{"equal", "newer"})
}

// onDemand is a protector whose protected transactions are plain ones.
type onDemand map[string]bool

func (p onDemand) Require(queue string) { p[queue] = true }

func (p onDemand) Steps(queue string) (sqldb.Steps, bool) {
	return sqldb.Steps{Begin: []string{"BEGIN"}, Rollback: []string{"ROLLBACK"}}, p[queue]
}

func TestWorkThatMayCommitRunsAgainInAProtectedTransaction(t *testing.T) {
	protector := onDemand{}
	f := newFixture(t, completer.Interactive{Handler: handlertx.Dialect{Syntax: sqltext.MySQL}, Protector: protector})
	calls := 0
	won, err := f.complete("k", func(tx driver.Tx) error {
		calls++
		ok(t, f.writeEffect(fmt.Sprint("call ", calls), nil)(tx))
		_, _ = tx.ExecContext(t.Context(), "CREATE TABLE t (n)") // The handler ignores that it is stopped.
		return nil
	})
	equal(t, []any{won, err}, []any{true, nil})
	equal(t, protector, onDemand{"q": true})
	f.want([]string{"call 2"}, []string{"k"})
}

func TestAGroupCommitsAllButItsFailedAndUntriedWork(t *testing.T) {
	f := newFixture(t, completer.Interactive{WrapGroupConn: completer.CacheStatements})
	bids := []driver.Bid{{Key: "a"}, {Key: "fails"}, {Key: "b"}, {Key: "needs its own"}, {Key: "untried"}}
	members, err := f.completer.CompleteGroup(t.Context(), bids, driver.Route{}, func(i int, tx driver.Tx) error {
		switch key := bids[i].Key; key {
		case "fails":
			return f.writeEffect(key, errFailed)(tx)
		case "needs its own":
			_, err := tx.ExecContext(t.Context(), "SAVEPOINT s")
			return err
		default:
			return f.writeEffect(key, nil)(tx)
		}
	})
	ok(t, err)
	equal(t, members, []driver.Member{{Won: true}, {Err: errFailed}, {Won: true}, {Unfit: true}, {}})
	f.want([]string{"a", "b"}, []string{"a", "b"})
}
