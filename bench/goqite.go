package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"maragu.dev/goqite"

	"github.com/qgen-go/qgen/bench/payments"
)

// goqiteSystem runs goqite on one connection, as goqite's README does. It deletes a message in the transaction of
// its effect.
type goqiteSystem struct {
	db    *sql.DB
	queue *goqite.Queue
}

func openGoqite(ctx context.Context, path string) (system, error) {
	dir, err := goCommand(ctx, "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite")
	if err != nil {
		return nil, err
	}
	schema, err := os.ReadFile(filepath.Join(dir, "schema_sqlite.sql"))
	if err != nil {
		return nil, err
	}

	db, err := openFile(path)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(2) // sqlite.Open keeps one connection for itself
	_, err = db.ExecContext(ctx, string(schema))
	return goqiteSystem{db: db, queue: goqite.New(goqite.NewOpts{DB: db, Name: "payments"})}, err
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

func (g goqiteSystem) consume(ctx context.Context, handled func(payments.Payment)) error {
	detached := context.WithoutCancel(ctx) // lets the last message finish
	for {
		msg, err := g.queue.ReceiveAndWait(ctx, 10*time.Millisecond)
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

	return transact(ctx, g.db, func(tx *sql.Tx) error {
		exec := func(query string, args ...any) (int64, error) { return rowsAffected(tx.Exec(query, args...)) }
		if err := claimAndCharge(exec, p, handled); err != nil {
			return err
		}
		return g.queue.DeleteTx(ctx, tx, msg.ID)
	})
}

func (goqiteSystem) pendingQuery() string { return `SELECT 1 FROM goqite LIMIT 1` }

func (g goqiteSystem) close() { _ = g.db.Close() }
