// Package acceptance tests qgen from end to end, with generated code and real consumer processes: payments on a queue,
// and the events of orders on a topic. Other test packages use its [Setup] to open a store and a broker by name.
package acceptance

import (
	"context"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A Setup names a store and a broker. It can be passed to another process as JSON.
type Setup struct {
	// Store is "postgres", "mysql" or "sqlite", and DSN is its address.
	Store, DSN string
	// NATS is the URL of a JetStream server, and Prefix is added to the name of each queue there. If NATS is empty,
	// the store is also the broker.
	NATS, Prefix string
}

// Driver returns the name by which database/sql knows the driver of a store on a server.
func (s Setup) Driver() string {
	if s.Store == "postgres" {
		return "pgx"
	}
	return s.Store
}

// Open connects to the store and the broker. It returns a config with both, and the store's pool.
func (s Setup) Open(ctx context.Context) (cfg runtime.Config, _ *sqlx.DB, closeAll func() error, err error) {
	var db interface {
		driver.Broker
		driver.Store
		Pool() *sqlx.DB
		Close() error
	}
	switch s.Store {
	case "postgres":
		db, err = postgres.Open(ctx, s.DSN)
	case "mysql":
		db, err = mysql.Open(ctx, s.DSN)
	default:
		db, err = sqlite.Open(ctx, s.DSN)
	}
	if err != nil {
		return cfg, nil, nil, err
	}
	if s.NATS == "" {
		return runtime.Config{Broker: db, Store: db}, db.Pool(), db.Close, nil
	}

	withPrefix := func(queue string) string { return s.Prefix + queue }
	js, err := jetstream.Open(ctx, s.NATS, jetstream.WithQueueNames(withPrefix))
	if err != nil {
		return cfg, nil, nil, errors.Join(err, db.Close())
	}
	closeAll = func() error { return errors.Join(js.Close(), db.Close()) }
	return runtime.Config{Broker: js, Store: db}, db.Pool(), closeAll, nil
}
