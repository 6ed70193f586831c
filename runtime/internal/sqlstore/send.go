package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/order"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// KeepsHeaders implements [driver.HeaderKeeper].
func (s *Store) KeepsHeaders() {}

// Send implements [driver.Sender].
func (s *Store) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return s.messages.Send(ctx, q, batch)
}

// SendAll implements [driver.AtomicSender].
func (s *Store) SendAll(ctx context.Context, batches []driver.Batch) error {
	return s.order.Send(ctx, driver.Route{}, batches)
}

// SendIn implements [driver.Outbox].
func (s *Store) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	appTx, err := applicationTx(tx)
	if err != nil {
		return err
	}
	return s.explainSend(s.messages.InsertIn(ctx, appTx, r, q, batch))
}

// SendAllIn implements [driver.AtomicOutbox].
func (s *Store) SendAllIn(ctx context.Context, tx any, r driver.Route, batches []driver.Batch) error {
	if tx == nil {
		return s.order.Send(ctx, r, batches)
	}
	appTx, err := applicationTx(tx)
	if err != nil {
		return err
	}
	_, err = s.order.SendIn(ctx, appTx, r, batches)
	return s.explainSend(err)
}

// KeepsLongDelays implements [driver.DelayKeeper].
func (s *Store) KeepsLongDelays() {}

// Cancel implements [driver.Canceller].
func (s *Store) Cancel(ctx context.Context, q driver.Queue, key string) (bool, error) {
	return s.messages.Cancel(ctx, driver.Route{}, q, key)
}

// CancelIn implements [driver.OutboxCanceller].
func (s *Store) CancelIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, key string) (bool, error) {
	if tx == nil {
		return s.messages.Cancel(ctx, r, q, key)
	}
	appTx, err := applicationTx(tx)
	if err != nil {
		return false, err
	}
	removed, err := s.messages.CancelIn(ctx, appTx, r, q, key)
	return removed, s.explainSend(err)
}

// An AdapterTx stands for a kind of transaction that only an adapter knows. The adapter passes it to
// [Store.SendIn], [Store.SendAllIn] or [Store.CancelIn] in place of that transaction.
type AdapterTx = order.Tx

func applicationTx(tx any) (order.Tx, error) {
	switch tx := tx.(type) {
	case *sql.Tx:
		return order.TxOf(tx), nil
	case *sqlx.Tx:
		return order.TxOf(tx.Tx), nil
	case AdapterTx:
		return tx, nil
	}
	return order.Tx{}, fmt.Errorf("a %T is not a transaction that this store can send in; "+
		"pass a *sql.Tx or a *sqlx.Tx, or on PostgreSQL a pgx.Tx", tx)
}

// explainSend returns the error of a send in the application's transaction, marked with its kind.
func (s *Store) explainSend(err error) error {
	errs := &s.db.Dialect().Errors
	if errs.CauseOf(err) == sqldb.ReadOnly {
		s.db.DropConnections()
		// The application holds its connection until it has rolled back, and would get the same one next.
		s.db.DropConnectionsSoon()
	}
	return errs.Explain(err)
}
