//go:build js && wasm

package worker

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"syscall/js"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is the Store of a runtime.Config. Its transactions collect their writes, and run them as one
// batch when they commit. So a write has no row count, and nothing can be read after one.
type DB struct{ *store }

type store = sqlstore.Store

// D1 returns the D1 database with the given binding, and creates qgen's tables if they are missing.
func (Env) D1(ctx context.Context, binding string) (*DB, error) {
	return open(ctx, database{binding: binding})
}

// DurableObject returns the SQLite storage of the object with the given name. The binding is that
// of the loader's class QgenStore.
func (Env) DurableObject(ctx context.Context, binding, name string) (*DB, error) {
	return open(ctx, database{binding, name, true})
}

// opened holds the databases whose tables this instance has checked.
var opened = map[database]*DB{}

func open(ctx context.Context, d database) (*DB, error) {
	if db := opened[d]; db != nil {
		return db, nil
	}
	dialect := sqlstore.SQLite()
	dialect.Begin, dialect.BeginOwn, dialect.Collects = "BEGIN", []string{"BEGIN"}, true
	dialect.Transient = func(error) bool { return false }
	pool := sql.OpenDB(d)
	s, err := sqlstore.New(ctx, sqlstore.Database{Dialect: dialect, Pool: pool}, nil)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	opened[d] = &DB{s}
	return opened[d], nil
}

// A database is a database/sql connector. It looks its binding up at each call, so it outlasts an event.
type database struct {
	binding, name string
	isObject      bool
}

func (d database) Connect(context.Context) (driver.Conn, error) { return &conn{database: d}, nil }
func (d database) Open(string) (driver.Conn, error)             { return &conn{database: d}, nil }
func (d database) Driver() driver.Driver                        { return d }

// run commits statements as one, and returns the reply to the last.
func (d database) run(ctx context.Context, statements []statement, rows bool) (reply, error) {
	what, method := "D1 database", "prepare"
	if d.isObject {
		what, method = "Durable Object namespace", "idFromName"
	}
	b, err := binding(d.binding, what, method)
	if err != nil {
		return reply{}, err
	}
	const blobsApart = true // An earlier loader ignores this, and answers with hex.
	var v js.Value
	if d.isObject {
		v, err = await(ctx, host, "object", b, d.name, encode(statements), blobsApart)
	} else {
		v, err = await(ctx, host, "d1", b, encode(statements), rows, blobsApart)
	}
	if err != nil {
		return reply{}, markStoreError(err)
	}
	return decode(v)
}

type conn struct {
	database
	collecting bool
	collected  []statement
}

func (c *conn) Close() error                              { return nil }
func (c *conn) Prepare(query string) (driver.Stmt, error) { return prepared{c, query}, nil }
func (c *conn) Begin() (driver.Tx, error)                 { c.collecting = true; return c, nil }
func (c *conn) Commit() error                             { return c.commit(context.Background()) }
func (c *conn) Rollback() error                           { c.collecting, c.collected = false, nil; return nil }

func (c *conn) commit(ctx context.Context) (err error) {
	if len(c.collected) > 0 {
		_, err = c.run(ctx, c.collected, false)
	}
	return errors.Join(err, c.Rollback())
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch query {
	case "BEGIN":
		_, err := c.Begin()
		return pending{}, err
	case "COMMIT":
		return pending{}, c.commit(ctx)
	case "ROLLBACK":
		return pending{}, c.Rollback()
	}
	s, err := bind(query, args)
	if err != nil {
		return nil, err
	}
	if c.collecting {
		c.collected = append(c.collected, s)
		return pending{}, nil
	}
	return c.run(ctx, []statement{s}, false)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := bind(query, args)
	switch {
	case err != nil:
		return nil, err
	case c.collecting && s.writes:
		return nil, fmt.Errorf("%w, so it returns no rows; use ExecContext", errCollected)
	case len(c.collected) > 0:
		return nil, fmt.Errorf("%w, so a query would not see it; read before the first write or send", errCollected)
	}
	r, err := c.run(ctx, []statement{s}, true)
	return &rows{r}, err
}

var errCollected = errors.New("worker: a write in a transaction runs only at the commit")

// pending is the result of a write that has only been collected.
type pending struct{}

func (pending) LastInsertId() (int64, error) {
	return 0, fmt.Errorf("%w, so it has no id yet", errCollected)
}
func (pending) RowsAffected() (int64, error) {
	return 0, fmt.Errorf("%w, so it has no count yet", errCollected)
}

type prepared struct {
	conn  *conn
	query string
}

func (p prepared) Close() error                               { return nil }
func (p prepared) NumInput() int                              { return -1 }
func (p prepared) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (p prepared) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (p prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return p.conn.ExecContext(ctx, p.query, args)
}

func (p prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return p.conn.QueryContext(ctx, p.query, args)
}

type rows struct{ reply }

func (r *rows) Columns() []string { return r.Names }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(dest []driver.Value) (err error) {
	if len(r.Rows) == 0 {
		return io.EOF
	}
	for i, v := range r.Rows[0] {
		if dest[i], err = r.value(v); err != nil {
			return fmt.Errorf("worker: the column %s %w", r.Names[i], err)
		}
	}
	r.Rows = r.Rows[1:]
	return nil
}
