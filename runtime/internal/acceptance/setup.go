// Package acceptance runs 20,000 payments through generated code and real consumer processes.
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

// A Setup says where a run takes place.
type Setup struct {
	Store, DSN   string
	NATS, Prefix string // if the store is not the broker
}

// Open connects to a setup.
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
	js, err := jetstream.Open(ctx, s.NATS, jetstream.WithQueueNames(func(queue string) string { return s.Prefix + queue }))
	if err != nil {
		return cfg, nil, nil, errors.Join(err, db.Close())
	}
	return runtime.Config{Broker: js, Store: db}, db.Pool(), func() error { return errors.Join(js.Close(), db.Close()) }, nil
}
