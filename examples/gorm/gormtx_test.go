package main

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/qgen-go/qgen/runtime"
)

// A feature is a use of GORM, and the rows that it leaves in empty tables.
type feature struct {
	use  func(*gorm.DB) error
	want rows
}

var featuresThatWork = map[string]feature{
	"CreateInBatches": {
		use:  func(db *gorm.DB) error { return db.CreateInBatches(make([]Event, 5), 2).Error },
		want: rows{events: 5},
	},
	"generics": {
		use:  func(db *gorm.DB) error { return gorm.G[Event](db).Create(db.Statement.Context, &Event{}) },
		want: rows{events: 1},
	},
	"raw SQL": {
		use:  func(db *gorm.DB) error { return db.Exec(`INSERT INTO events (text) VALUES (?)`, "raw").Error },
		want: rows{events: 1},
	},
	"queries, updates and associations": {use: changeAnOrder, want: rows{orders: 1, items: 2, events: 1}},
	"Transaction":                       {use: nestTransactions, want: rows{events: 2}},
	"SavePoint and RollbackTo":          {use: rollBackToSavePoint, want: rows{events: 1}},
}

// changeAnOrder writes an order, changes it, and checks that it can read its own uncommitted rows.
func changeAnOrder(db *gorm.DB) error {
	order := Order{Number: 1, Items: []Item{{SKU: "book"}, {SKU: "pen"}}}
	err := errors.Join(
		db.Create(&order).Error,
		db.Model(&order).Update("number", 2).Error,
		db.Model(&order).Association("Items").Append(&Item{SKU: "ink"}),
		db.Delete(&Item{}, "sku = ?", "pen").Error,
	)
	if err != nil {
		return err
	}

	var stored Order
	if err := db.Clauses(clause.Locking{Strength: "UPDATE"}).Preload("Items").First(&stored).Error; err != nil {
		return err
	}
	if stored.Number != 2 || len(stored.Items) != 2 {
		return fmt.Errorf("the stored order is %+v", stored)
	}
	return nil
}

// nestTransactions writes three events, of which the second is undone by a statement that fails.
// Without a savepoint, PostgreSQL would refuse every statement after that one.
func nestTransactions(db *gorm.DB) error {
	first := Event{Text: "kept"}
	if err := db.Transaction(func(nested *gorm.DB) error { return nested.Create(&first).Error }); err != nil {
		return err
	}

	err := db.Transaction(func(nested *gorm.DB) error {
		return errors.Join(nested.Create(&Event{Text: "undone"}).Error, nested.Create(&Event{ID: first.ID}).Error)
	})
	if err == nil {
		return errors.New("the database accepted the same primary key twice")
	}

	return db.Create(&Event{Text: "kept too"}).Error
}

func rollBackToSavePoint(db *gorm.DB) error {
	return errors.Join(
		db.Create(&Event{Text: "kept"}).Error,
		db.SavePoint("before").Error,
		db.Create(&Event{Text: "undone"}).Error,
		db.RollbackTo("before").Error,
	)
}

// Each feature runs twice. The first attempt fails afterwards and must leave nothing, which shows that
// the feature stayed inside the handler's transaction.
func TestFeaturesStayInTheTransaction(t *testing.T) {
	for name, feature := range featuresThatWork {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, db database) {
				result := errAfterWrite
				q := db.sendOrder(t, db.gormHandler(func(session *gorm.DB) error {
					if err := feature.use(session); err != nil {
						return err
					}
					return result
				}))

				wantFailure(t, q.Deliver(), errAfterWrite)
				db.wantRows(t, rows{})

				result = nil
				wantResults(t, q.Drain(), "done")
				db.wantRows(t, feature.want)
			})
		})
	}
}

func TestFeaturesThatAreRefused(t *testing.T) {
	for _, test := range []struct {
		name string
		use  func(*gorm.DB) error
		want error
	}{
		{"Begin", func(db *gorm.DB) error { return db.Begin().Error }, gorm.ErrInvalidTransaction},
		{"Commit", func(db *gorm.DB) error { return db.Commit().Error }, errEndTx},
		{"Rollback", func(db *gorm.DB) error { return db.Rollback().Error }, errEndTx},
		{"Connection", func(db *gorm.DB) error { return db.Connection(createEvent) }, gorm.ErrInvalidDB},
		{"a session with PrepareStmt", createEventPrepared, errPrepareStmt},
	} {
		t.Run(test.name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, db database) {
				q := db.sendOrder(t, db.gormHandler(func(session *gorm.DB) error {
					return errors.Join(createEvent(session), test.use(session))
				}))

				wantFailure(t, q.Deliver(), test.want)
				db.wantRows(t, rows{})
			})
		})
	}
}

func createEvent(db *gorm.DB) error {
	return db.Create(&Event{}).Error
}

func createEventPrepared(db *gorm.DB) error {
	return createEvent(db.Session(&gorm.Session{PrepareStmt: true}))
}

func TestStatementFromGORMsCacheIsRefused(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		check(t, createEventPrepared(db.gorm)) // This puts the statement into the cache.
		q := db.sendOrder(t, db.gormHandler(createEventPrepared))

		wantFailure(t, q.Deliver(), errPrepareStmt)
		db.wantRows(t, rows{events: 1})
	})
}

// An eventWithFailingHook is an Event whose hook fails after the row is inserted.
type eventWithFailingHook Event

func (*eventWithFailingHook) AfterCreate(*gorm.DB) error { return errAfterWrite }

// GORM's default transaction would undo the row. A session from InTx has no such transaction.
func TestIgnoredErrorKeepsThePartialWrite(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		q := db.sendOrder(t, db.gormHandler(func(session *gorm.DB) error {
			if err := session.Table("events").Create(&eventWithFailingHook{}).Error; !errors.Is(err, errAfterWrite) {
				t.Errorf("Create returned %v, want the error of the hook", err)
			}
			return nil
		}))

		wantResults(t, q.Deliver(), "done")
		db.wantRows(t, rows{events: 1})
	})
}

func TestSessionFailsAfterItsHandlerHasReturned(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		var kept *gorm.DB
		q := db.sendOrder(t, db.gormHandler(func(session *gorm.DB) error {
			kept = session
			return nil
		}))
		wantResults(t, q.Deliver(), "done")

		if err := createEvent(kept.WithContext(t.Context())); err == nil {
			t.Error("a write succeeded after the transaction had ended")
		}
		db.wantRows(t, rows{})
	})
}

// bareSession is InTx without gormTx. It compiles, as a runtime.Tx is a gorm.ConnPool.
func (db database) bareSession(ctx context.Context, tx runtime.Tx) *gorm.DB {
	session := db.gorm.WithContext(ctx)
	session.Statement.ConnPool = tx
	return session
}

// This shows why InTx wraps the transaction, and does not give it to GORM as it is.
func TestWithoutTheWrapper(t *testing.T) {
	t.Run("Transaction fails", func(t *testing.T) {
		onEachDatabase(t, func(t *testing.T, db database) {
			handler := func(ctx context.Context, tx runtime.Tx, _ OrderPlaced, _ runtime.Delivery) error {
				return db.bareSession(ctx, tx).Transaction(createEvent)
			}
			wantFailure(t, db.sendOrder(t, handlerFunc(handler)).Deliver(), gorm.ErrInvalidTransaction)
		})
	})

	// On SQLite the same write would wait for the lock that the handler's transaction holds.
	t.Run("a session with PrepareStmt writes outside the transaction", func(t *testing.T) {
		db := newDatabase(t, openPostgres, gorm.Config{})
		handler := func(ctx context.Context, tx runtime.Tx, _ OrderPlaced, _ runtime.Delivery) error {
			return errors.Join(createEventPrepared(db.bareSession(ctx, tx)), errAfterWrite)
		}

		wantFailure(t, db.sendOrder(t, handlerFunc(handler)).Deliver(), errAfterWrite)
		db.wantRows(t, rows{events: 1})
	})
}
