package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A database belongs to one step. It has qgen's tables and the table of charges.
type database struct {
	pool     *sql.DB // for the benchmark's own statements
	dsn      string
	postgres bool // or else SQLite
	drop     func() error
}

// newDatabase creates a database with its tables, on the PostgreSQL server or in an SQLite file.
func (b *bench) newDatabase(ctx context.Context, onPostgres bool) (*database, error) {
	db := &database{postgres: onPostgres}
	var schema string
	var err error
	if onPostgres {
		schema = postgres.Schema()
		err = db.createOn(ctx, b.postgres)
	} else {
		schema = sqlite.Schema()
		err = db.createFile()
	}
	if err != nil {
		return nil, err
	}

	if _, err := db.pool.ExecContext(ctx, schema+createCharges); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

// createOn creates an empty database on a PostgreSQL server.
func (db *database) createOn(ctx context.Context, server string) error {
	u, err := url.Parse(server)
	if err != nil || u.Scheme == "" {
		return errors.New("-postgres must be a URL")
	}
	execOnServer := func(statement string) error {
		pool, err := sql.Open("pgx", server)
		if err != nil {
			return err
		}
		defer func() { _ = pool.Close() }()
		_, err = pool.ExecContext(context.WithoutCancel(ctx), statement)
		return err
	}

	name := "qgenbench" + strings.ToLower(rand.Text()[:10])
	if err := execOnServer("CREATE DATABASE " + name); err != nil {
		return err
	}
	db.drop = func() error { return execOnServer("DROP DATABASE " + name + " WITH (FORCE)") }

	u.Path = "/" + name
	db.dsn = u.String()
	db.pool, err = sql.Open("pgx", db.dsn)
	return err
}

// createFile creates an SQLite database in a temporary folder.
func (db *database) createFile() error {
	dir, err := os.MkdirTemp("", "qgenbench")
	if err != nil {
		return err
	}
	db.drop = func() error { return os.RemoveAll(dir) }

	db.dsn = filepath.Join(dir, "shop.db")
	db.pool, err = openFile(db.dsn)
	return err
}

// openFile opens an SQLite file with sqlite.Open, so that every system gets the same settings and the same cache of
// prepared statements. The connections that the adapter keeps for itself end with the step's process.
func openFile(path string) (*sql.DB, error) {
	db, err := sqlite.Open(context.Background(), path)
	if err != nil {
		return nil, err
	}
	return db.Pool().DB, nil
}

func (db *database) close() error { return errors.Join(db.pool.Close(), db.drop()) }

// storeClaims adds the claims of n earlier orders on a queue.
func (db *database) storeClaims(ctx context.Context, queue string, n int) error {
	id := "i"
	if scatter {
		id = fmt.Sprintf("(CAST(i AS BIGINT) * %d %% %d)", spreadFactor, spreadPrime)
	}

	numbers := fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %d) `,
		firstOrder-n, firstOrder)
	values := strings.Replace(claimValues, "payments", queue, 1) + `i, i, '` + queue + `:' || ` + id
	_, err := db.pool.ExecContext(ctx, numbers+intoClaims+`SELECT `+values+` FROM n`)
	return err
}

// vacuum finishes the background work that loading has caused, so that it does not slow the drain. It also gives
// PostgreSQL's planner statistics.
func (db *database) vacuum(ctx context.Context) error {
	if !db.postgres {
		_, err := db.pool.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
		return err
	}
	_, err := db.pool.ExecContext(ctx, "VACUUM ANALYZE")
	_, _ = db.pool.ExecContext(ctx, "CHECKPOINT") // not every role is allowed to
	return err
}

// wantCharges returns an error unless there is exactly one charge for each of want orders.
func (db *database) wantCharges(ctx context.Context, want int) error {
	var rows, orders int
	err := db.pool.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(DISTINCT order_id) FROM charges`).Scan(&rows, &orders)
	if err == nil && (rows != want || orders != want) {
		err = fmt.Errorf("there are %d charges for %d orders, and there must be %d", rows, orders, want)
	}
	return err
}

// transact runs fn in a transaction, which commits unless fn fails.
func transact(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// rowsAffected takes the results of Exec, and returns how many rows the statement changed.
func rowsAffected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
