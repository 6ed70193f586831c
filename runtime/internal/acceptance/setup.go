// Package acceptance runs 20,000 payments through generated code and real consumer processes.
package acceptance

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A Setup says where a run takes place.
type Setup struct {
	Store, DSN string
}

// Open connects to a setup.
func (s Setup) Open(ctx context.Context) (_ runtime.Config, _ *sqlx.DB, closeAll func() error, _ error) {
	db, err := sqlite.Open(ctx, s.DSN)
	if err != nil {
		return runtime.Config{}, nil, nil, err
	}
	return runtime.Config{Broker: db, Store: db}, db.Pool(), db.Close, nil
}
