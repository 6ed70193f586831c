package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"maragu.dev/goqite"

	"github.com/qgen-go/qgen/bench/payments"
)

// goqiteSystem runs goqite on one connection, as goqite's README does. It deletes a message in the transaction of
// its effect.
type goqiteSystem struct {
	whole bool // whether one transaction receives, writes and deletes a whole batch

	db    *sql.DB
	queue *goqite.Queue
}

func (g goqiteSystem) open(ctx context.Context, db *database) (system, error) {
	dir, err := goCommand(ctx, "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite")
	if err != nil {
		return nil, err
	}
	schema, err := os.ReadFile(filepath.Join(dir, "schema_sqlite.sql"))
	if err != nil {
		return nil, err
	}

	g.db, err = openFile(db.dsn)
	if err != nil {
		return nil, err
	}
	g.db.SetMaxOpenConns(2) // sqlite.Open keeps one connection for itself
	g.queue = goqite.New(goqite.NewOpts{DB: g.db, Name: "payments"})
	_, err = g.db.ExecContext(ctx, string(schema))
	return g, err
}

func (g goqiteSystem) send(ctx context.Context, batch []payments.Payment) error {
	return transact(ctx, g.db, func(tx *sql.Tx) error {
		for _, p := range batch {
			body, err := json.Marshal(p)
			if err != nil {
				return err
			}
			if err := g.queue.SendTx(ctx, tx, goqite.Message{Body: body}); err != nil {
				return err
			}
		}
		return nil
	})
}

const goqitePoll = 10 * time.Millisecond

func (g goqiteSystem) consume(ctx context.Context, handled func(payments.Payment)) error {
	if g.whole {
		return g.consumeBatches(ctx, handled)
	}
	detached := context.WithoutCancel(ctx) // lets the last message finish
	for {
		msg, err := g.queue.ReceiveAndWait(ctx, goqitePoll)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if err := g.handle(detached, msg, handled); err != nil {
			return err
		}
	}
}

func (g goqiteSystem) handle(ctx context.Context, msg *goqite.Message, handled func(payments.Payment)) error {
	var p payments.Payment
	if err := json.Unmarshal(msg.Body, &p); err != nil {
		return err
	}
	handled(p)

	return transact(ctx, g.db, func(tx *sql.Tx) error {
		if err := claimAndCharge(execerOf(ctx, tx), p); err != nil {
			return err
		}
		return g.queue.DeleteTx(ctx, tx, msg.ID)
	})
}

func (g goqiteSystem) consumeBatches(ctx context.Context, handled func(payments.Payment)) error {
	detached := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		var batch []payments.Payment
		err := transact(detached, g.db, func(tx *sql.Tx) (err error) {
			batch, err = g.takeBatch(detached, tx)
			if err != nil {
				return err
			}
			return claimAndChargeRows(detached, tx, batch)
		})
		if err != nil {
			return err
		}
		for _, p := range batch {
			handled(p)
		}
		if len(batch) == 0 {
			time.Sleep(goqitePoll)
		}
	}
	return nil
}

// takeBatch receives and deletes a batch. goqite has no call that does either for more than one message.
func (g goqiteSystem) takeBatch(ctx context.Context, tx *sql.Tx) (batch []payments.Payment, _ error) {
	for len(batch) < largeBatch {
		msg, err := g.queue.ReceiveTx(ctx, tx)
		if msg == nil || err != nil {
			return batch, err
		}
		var p payments.Payment
		if err := errors.Join(json.Unmarshal(msg.Body, &p), g.queue.DeleteTx(ctx, tx, msg.ID)); err != nil {
			return nil, err
		}
		batch = append(batch, p)
	}
	return batch, nil
}

func (goqiteSystem) stored(ctx context.Context, db *database) (int, error) {
	return db.count(ctx, "goqite")
}

func (goqiteSystem) pending(ctx context.Context, db *database) (bool, error) {
	return db.hasRow(ctx, `SELECT 1 FROM goqite LIMIT 1`)
}

func (g goqiteSystem) close() { _ = g.db.Close() }
