package runtime_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/queuetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

// An update is a version of the product "p". Its ID is its key.
type update struct {
	ID, Product string
	At          time.Time
}

var (
	updateQueue = &wire.Queue{Name: "catalogue", MaxMessageSize: 1000, NewestWins: &wire.NewestWins{
		By:      []wire.Scalar{wire.ScalarAt(wire.String(), "product")},
		Version: wire.Path{"at"},
	}}
	updateMessage = &wire.Message[update]{Name: "Update", Key: []wire.Path{{"id"}}, Fields: (*update).fields}
)

func (m *update) fields(c *wire.Codec) {
	wire.Required(c, "id", &m.ID, wire.String())
	wire.Required(c, "product", &m.Product, wire.String())
	wire.Required(c, "at", &m.At, wire.Timestamp())
}

func sendUpdate(t *testing.T, s runtime.Sender, id string, nanosecond int64) {
	msg := update{ID: id, Product: "p", At: time.Unix(1_800_000_000, nanosecond)}
	storetest.OK(t, runtime.Send(t.Context(), s, updateQueue, updateMessage, msg, nil))
}

// updateConsumer adds each update to the table effects. The one with the ID "fails" then returns failure.
func updateConsumer(failure error) runtime.Consumer {
	handle := func(ctx context.Context, tx runtime.Tx, msg update, _ runtime.Delivery) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (?)", msg.ID)
		if msg.ID == "fails" {
			return failure
		}
		return err
	}
	settings := runtime.Settings{
		MaxRetries: 3,
		Timeout:    time.Hour,
		Backoff:    runtime.Backoff{Initial: time.Second, Factor: 1, Max: time.Second},
	}
	return runtime.NewConsumer(updateQueue, settings, runtime.Transactional(updateMessage, handle))
}

func TestNewestWins(t *testing.T) {
	// Only the store can say that a message is stale, so this error is a failure like any other.
	for _, failure := range []error{errors.New("bad"), driver.ErrStale} {
		q := queuetest.New(t)
		q.DB.MustExec("CREATE TABLE effects (id TEXT)")
		q.Consume(updateConsumer(failure))
		middlewareRuns := 0
		q.Use(func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
			middlewareRuns++
			return next(ctx)
		})

		sendUpdate(t, q, "fails", 5)
		sendUpdate(t, q, "first", 2)
		sendUpdate(t, q, "older", 1)
		sendUpdate(t, q, "equal", 2)
		sendUpdate(t, q, "newer", 6)
		sendUpdate(t, q, "first", 2)
		sendUpdate(t, q, "older", 1)
		storetest.Equal(t, q.Drain().String(), "retry in 1s, done, stale, done, done, duplicate, stale, stale")
		storetest.Equal(t, q.Count("SELECT COUNT(*) FROM effects"), 3)
		storetest.Equal(t, middlewareRuns, 4)
	}
}

func TestNewestWinsUnderCrashes(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec("CREATE TABLE effects (id TEXT)")
		q.Consume(updateConsumer(nil))
		sendUpdate(t, q, "newer", 2)
		sendUpdate(t, q, "older", 1)
		// The older one may run before the newer has committed, and never after it.
		const last = "SELECT COUNT(*) FROM effects WHERE rowid >= (SELECT MIN(rowid) FROM effects WHERE id = 'newer')"
		return q, func() int { return q.Count(last) }
	})
}

func TestNewestWinsIsRefusedWhereItCannotBeKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sqlite.Open(t.Context(), path)
	storetest.OK(t, err)
	defer func() { _ = db.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // A Run that is not refused returns at once.

	isExternal := runtime.NewConsumer(updateQueue, runtime.Settings{}, runtime.External(updateMessage, nil))
	err = runtime.Run(ctx, runtime.Config{Broker: db, Store: db}, isExternal)
	storetest.WantError(t, err, "the queue catalogue has newest_wins, which needs effect: transactional")

	ofTheLastRelease := struct{ driver.Store }{db}
	err = runtime.Run(ctx, runtime.Config{Broker: db, Store: ofTheLastRelease}, updateConsumer(nil))
	storetest.WantError(t, err, "does not implement driver.MarkKeeper")

	db.Pool().MustExec("DROP TABLE qgen_marks; DELETE FROM qgen_migrations WHERE version > 1")
	version1, err := sqlite.Open(t.Context(), path, sqlite.WithoutMigrations())
	storetest.OK(t, err)
	defer func() { _ = version1.Close() }()
	err = runtime.Run(ctx, runtime.Config{Broker: version1, Store: version1}, updateConsumer(nil))
	storetest.WantError(t, err, "cannot keep its marks: qgen's tables are at version 1")
}
