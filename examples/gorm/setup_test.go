package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gormsqlite "github.com/libtnb/sqlite"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/queuetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A database is an empty database with the example's tables, opened for both qgen and GORM.
type database struct {
	store sqlStore
	gorm  *gorm.DB
}

// An opener opens an empty database, which is removed after the test.
type opener func(t *testing.T) (sqlStore, gorm.Dialector)

var openers = map[string]opener{"sqlite": openSQLite, "postgres": openPostgres}

func openSQLite(t *testing.T) (sqlStore, gorm.Dialector) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store, gormsqlite.New(gormsqlite.Config{Conn: store.Pool().DB})
}

func openPostgres(t *testing.T) (sqlStore, gorm.Dialector) {
	store, err := postgres.Open(t.Context(), newPostgresSchema(t))
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store, gormpostgres.New(gormpostgres.Config{Conn: store.Pool().DB})
}

// postgresURL returns the address of the test server, or skips the test.
func postgresURL(t *testing.T) string {
	address := os.Getenv("QGEN_TEST_POSTGRES")
	if address == "" {
		t.Skip("to run this, name a server: QGEN_TEST_POSTGRES=postgres://postgres@127.0.0.1/postgres go test")
	}
	return address
}

// newPostgresSchema returns a URL whose search path is an empty schema, which is dropped after the test.
func newPostgresSchema(t *testing.T) string {
	address, err := url.Parse(postgresURL(t))
	check(t, err)
	admin, err := sql.Open("pgx", address.String())
	check(t, err)
	t.Cleanup(func() { check(t, admin.Close()) })

	schema := "qgentest" + strings.ToLower(rand.Text()[:12])
	_, err = admin.Exec("CREATE SCHEMA " + schema)
	check(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec("DROP SCHEMA " + schema + " CASCADE")
		check(t, err)
	})

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func newDatabase(t *testing.T, open opener, config gorm.Config) database {
	store, dialector := open(t)
	config.Logger = logger.Discard
	db, err := gorm.Open(dialector, &config)
	check(t, err)
	check(t, db.AutoMigrate(&Order{}, &Item{}, &Event{}))
	return database{store: store, gorm: db}
}

// onEachDatabase runs a test on SQLite and on PostgreSQL, with GORM's default settings.
func onEachDatabase(t *testing.T, test func(*testing.T, database)) {
	onEachDatabaseWith(t, gorm.Config{}, test)
}

func onEachDatabaseWith(t *testing.T, config gorm.Config, test func(*testing.T, database)) {
	for name, open := range openers {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, open, config)) })
	}
}

// A handlerFunc is a function that handles OrderPlaced.
type handlerFunc func(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error

func (f handlerFunc) HandleOrderPlaced(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error {
	return f(ctx, tx, msg, d)
}

// gormHandler returns a handler that calls fn with a session from InTx.
func (db database) gormHandler(fn func(session *gorm.DB) error) handlerFunc {
	return func(ctx context.Context, tx runtime.Tx, _ OrderPlaced, _ runtime.Delivery) error {
		return fn(InTx(ctx, db.gorm, tx))
	}
}

var testOrder = OrderPlaced{Number: 8812, SKUs: []string{"book", "pen"}}

// sendOrder returns test queues on which testOrder waits for handler.
func (db database) sendOrder(t *testing.T, handler OrdersHandler) *queuetest.Queues {
	q := queuetest.On(t, db.store)
	q.Consume(NewOrdersConsumer(handler))
	check(t, NewOrdersProducer(q).SendOrderPlaced(t.Context(), testOrder))
	return q
}

// rows is the number of rows in each of the example's tables.
type rows struct {
	orders, items, events int64
}

// oneOrder is what the example's handler writes for testOrder.
var oneOrder = rows{orders: 1, items: 2, events: 1}

func (db database) countRows(t *testing.T) rows {
	t.Helper()
	var got rows
	check(t, db.gorm.Model(&Order{}).Count(&got.orders).Error)
	check(t, db.gorm.Model(&Item{}).Count(&got.items).Error)
	check(t, db.gorm.Model(&Event{}).Count(&got.events).Error)
	return got
}

func (db database) wantRows(t *testing.T, want rows) {
	t.Helper()
	if got := db.countRows(t); got != want {
		t.Errorf("the tables have the rows %+v, want %+v", got, want)
	}
}

func wantResults(t *testing.T, got queuetest.Results, want string) {
	t.Helper()
	if got.String() != want {
		t.Fatalf("the deliveries ended as %q, want %q", got, want)
	}
}

// wantFailure checks that there was one delivery, and that it failed with the text of want in its error.
func wantFailure(t *testing.T, got queuetest.Results, want error) {
	t.Helper()
	wantResults(t, got, "retry in 30s")
	if !strings.Contains(got[0].Err.Error(), want.Error()) {
		t.Errorf("the attempt failed with %q, want %q", got[0].Err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
