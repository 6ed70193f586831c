// Package completer commits a handler's work together with the claim on its key, so that both
// happen or neither does. Under newest_wins, the entity's mark is raised with them. It holds no SQL on
// qgen's tables.
//
// An adapter chooses how: [Interactive] for a database with real transactions, or [Buffered] for one
// that can only run a batch of statements.
package completer

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/order"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Completer makes keys done, each together with the work of its handler.
type Completer interface {
	// Complete implements the method of [driver.Claims], for work that is not nil.
	Complete(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error) (won bool, _ error)
	driver.Grouper
	driver.Batcher
}

// A Strategy is the way in which one kind of database completes keys.
type Strategy interface {
	// New returns the completer of one store.
	New(Deps) Completer
}

// Deps are the parts of the store that a [Completer] uses.
type Deps struct {
	DB       *sqldb.DB
	Claims   *claims.Table
	Marks    *marks.Table
	Messages *queue.Table
	Order    *order.Tables
	// Pool is the application's own view of the database.
	Pool *sqlx.DB
}

func (d Deps) newRunner(dialect handlertx.Dialect) *handlertx.Runner {
	return &handlertx.Runner{
		Dialect:  dialect,
		Errors:   &d.DB.Dialect().Errors,
		Messages: d.Messages,
		Order:    d.Order,
		Pool:     d.Pool,
	}
}
