package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

var errAfterWrite = errors.New("the handler fails after its write")

// failOnce returns the example's handler, except that the first attempt for one order fails after its write.
func (db database) failOnce(number int64) handlerFunc {
	return func(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error {
		err := Orders{DB: db.gorm}.HandleOrderPlaced(ctx, tx, msg, d)
		if err == nil && msg.Number == number && d.Attempt == 1 {
			return errAfterWrite
		}
		return err
	}
}

func TestDuplicateWritesOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		q := db.sendOrder(t, Orders{DB: db.gorm})
		check(t, NewOrdersProducer(q).SendOrderPlaced(t.Context(), testOrder))

		wantResults(t, q.Deliver(), "done, duplicate")
		db.wantRows(t, oneOrder)
	})
}

// The rows of the association and of the hook must be rolled back with the order, whatever GORM's settings.
func TestFailureRollsBackEveryRow(t *testing.T) {
	for name, config := range map[string]gorm.Config{"default": {}, "PrepareStmt": {PrepareStmt: true}} {
		t.Run(name, func(t *testing.T) {
			onEachDatabaseWith(t, config, func(t *testing.T, db database) {
				q := db.sendOrder(t, db.failOnce(testOrder.Number))

				wantFailure(t, q.Deliver(), errAfterWrite)
				db.wantRows(t, rows{})

				wantResults(t, q.Drain(), "done")
				db.wantRows(t, oneOrder)
			})
		})
	}
}

func TestCrashesNeitherLoseNorDoubleAnOrder(t *testing.T) {
	for name, open := range openers {
		t.Run(name, func(t *testing.T) {
			if name == "postgres" {
				postgresURL(t)
			}
			queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
				db := newDatabase(t, open, gorm.Config{})
				q := db.sendOrder(t, Orders{DB: db.gorm})
				return q, func() int {
					got := db.countRows(t)
					return int(got.orders + got.items + got.events)
				}
			})
		})
	}
}

// importOrders sends the orders 1 to 5 to the queue with group_commit, and consumes them. It uses
// runtime.Run, as package queuetest gives each message a transaction of its own.
func (db database) importOrders(t *testing.T, handler handlerFunc) {
	var batch []OrderPlaced
	for number := range int64(5) {
		batch = append(batch, OrderPlaced{Number: number + 1, SKUs: testOrder.SKUs})
	}
	check(t, NewImportedOrdersProducer(db.store).SendOrderPlacedBatch(t.Context(), batch))
	check(t, consumeAll(t.Context(), db.store, NewImportedOrdersConsumer(handler)))
}

var fiveOrders = rows{orders: 5, items: 10, events: 5}

func TestGroupCommitUndoesOnlyTheHandlerThatFails(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		var sharedTx atomic.Bool
		db.importOrders(t, func(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error {
			// A handler sees more orders than are committed only if it shares another handler's transaction.
			var visible, committed int64
			if err := InTx(ctx, db.gorm, tx).Model(&Order{}).Count(&visible).Error; err != nil {
				return err
			}
			if err := db.gorm.Model(&Order{}).Count(&committed).Error; err != nil {
				return err
			}
			if visible > committed {
				sharedTx.Store(true)
			}
			return db.failOnce(3)(ctx, tx, msg, d)
		})

		db.wantRows(t, fiveOrders)
		if !sharedTx.Load() {
			t.Error("no two handlers shared a transaction")
		}
	})
}

func TestGroupCommitRunsAHandlerWithASavepointAgainAlone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		var stopped atomic.Bool
		db.importOrders(t, func(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error {
			if d.Attempt != 1 {
				t.Errorf("order %d is at attempt %d, want 1", msg.Number, d.Attempt)
			}
			err := InTx(ctx, db.gorm, tx).Transaction(func(nested *gorm.DB) error {
				return nested.Create(&Order{Number: msg.Number, Items: []Item{{SKU: "book"}, {SKU: "pen"}}}).Error
			})
			if err != nil {
				stopped.Store(true)
			}
			return err
		})

		db.wantRows(t, fiveOrders)
		if !stopped.Load() {
			t.Error("no handler was stopped at its savepoint")
		}
	})
}

func TestSendInGORMsOwnTransaction(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		q := queuetest.On(t, db.store)
		cfg := q.Config()
		ctx := t.Context()
		send := func(tx *gorm.DB) error {
			return NewOrdersProducer(cfg.Sender(tx.Statement.ConnPool)).SendOrderPlaced(ctx, testOrder)
		}

		check(t, db.gorm.Transaction(send))
		err := db.gorm.Transaction(func(tx *gorm.DB) error {
			check(t, send(tx))
			return errAfterWrite
		})
		if !errors.Is(err, errAfterWrite) {
			t.Fatalf("the second transaction returned %v", err)
		}

		if sent := queuetest.Sent[OrderPlaced](q, "orders"); len(sent) != 1 {
			t.Errorf("%d messages were sent, want only that of the transaction that committed", len(sent))
		}
	})
}
