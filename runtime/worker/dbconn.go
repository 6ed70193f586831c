//go:build js && wasm

package worker

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"syscall/js"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file is a database/sql driver for D1 and for Durable Objects.

// A connector opens the connections to one database.
type connector struct {
	database database
	commits  *commitQueue
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Open("") }
func (c connector) Driver() driver.Driver                        { return c }

func (c connector) Open(string) (driver.Conn, error) {
	return &conn{database: c.database, commits: c.commits}, nil
}

// A database names a binding. It looks that up at each call, so it stays valid from one event to the next.
type database struct {
	binding  string
	name     string // of a Durable Object
	isObject bool
}

// run commits statements as one batch, and returns the reply to the last of them.
func (d database) run(ctx context.Context, statements []statement, wantRows bool) (reply, error) {
	b, err := d.lookUpBinding()
	if err != nil {
		return reply{}, err
	}

	outbox.noteWrites(statements)

	// Ask for blobs beside the JSON of the reply. An older loader ignores this, and puts them into it as hex.
	const separateBlobs = true
	var v js.Value
	if d.isObject {
		v, err = await(ctx, host, "object", b, d.name, encode(statements), separateBlobs)
	} else {
		v, err = await(ctx, host, "d1", b, encode(statements), wantRows, separateBlobs)
	}
	if err != nil {
		return reply{}, markStoreError(err)
	}
	return decode(v)
}

func (d database) lookUpBinding() (js.Value, error) {
	if d.isObject {
		return binding(d.binding, "Durable Object namespace", "idFromName")
	}
	return binding(d.binding, "D1 database", "prepare")
}

// A conn is a connection, and also its own transaction. In a transaction it buffers each write.
type conn struct {
	database database
	commits  *commitQueue
	inTx     bool
	buffered []statement
	combined *combinedTx // is set by CombineCommit
}

var _ sqldb.CombiningConn = (*conn)(nil)

func (c *conn) Close() error                              { return nil }
func (c *conn) Prepare(query string) (driver.Stmt, error) { return prepared{c, query}, nil }
func (c *conn) Commit() error                             { return c.commit(context.Background()) }

func (c *conn) Begin() (driver.Tx, error) {
	c.inTx = true
	return c, nil
}

func (c *conn) Rollback() error {
	c.inTx = false
	c.buffered = nil
	c.combined = nil
	return nil
}

// CombineCommit implements [sqldb.CombiningConn].
func (c *conn) CombineCommit(rank string, onQueued func()) {
	c.combined = &combinedTx{rank: rank, onQueued: onQueued}
}

func (c *conn) commit(ctx context.Context) (err error) {
	switch {
	case len(c.buffered) == 0:
	case c.combined != nil && c.commits.hasRoomFor(c.buffered):
		c.combined.statements = c.buffered
		err = c.commits.commit(c.combined)
	default:
		_, err = c.database.run(ctx, c.buffered, false)
	}
	return errors.Join(err, c.Rollback())
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch query {
	case "BEGIN":
		_, err := c.Begin()
		return bufferedResult{}, err
	case "COMMIT":
		return bufferedResult{}, c.commit(ctx)
	case "ROLLBACK":
		return bufferedResult{}, c.Rollback()
	}
	s, err := bind(query, args)
	if err != nil {
		return nil, err
	}
	if c.inTx {
		c.buffered = append(c.buffered, s)
		return bufferedResult{}, nil
	}
	return c.database.run(ctx, []statement{s}, false)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := bind(query, args)
	switch {
	case err != nil:
		return nil, err
	case c.inTx && s.writes:
		return nil, fmt.Errorf("%w, so it returns no rows; use ExecContext", errBuffered)
	case len(c.buffered) > 0:
		return nil, fmt.Errorf("%w, so a query would not see it; read before the first write or send", errBuffered)
	}
	if !s.writes {
		c.commits.waitForQueued(ctx)
	}
	r, err := c.database.run(ctx, []statement{s}, true)
	return &rows{r}, err
}

var errBuffered = errors.New("worker: a write in a transaction runs only at the commit")

// bufferedResult is the result of a write that has only been buffered.
type bufferedResult struct{}

func (bufferedResult) LastInsertId() (int64, error) {
	return 0, fmt.Errorf("%w, so it has no id yet", errBuffered)
}

func (bufferedResult) RowsAffected() (int64, error) {
	return 0, fmt.Errorf("%w, so it has no count yet", errBuffered)
}

// prepared is a prepared statement. It keeps only the text, as Cloudflare prepares for each request.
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

type rows struct{ reply reply }

func (r *rows) Columns() []string { return r.reply.Names }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(dest []driver.Value) (err error) {
	if len(r.reply.Rows) == 0 {
		return io.EOF
	}
	for i, v := range r.reply.Rows[0] {
		dest[i], err = r.reply.value(v)
		if err != nil {
			return fmt.Errorf("worker: the column %s %w", r.reply.Names[i], err)
		}
	}
	r.reply.Rows = r.reply.Rows[1:]
	return nil
}
