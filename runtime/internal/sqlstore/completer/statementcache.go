package completer

import (
	"context"
	"database/sql"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A GroupConn runs the statements of one group on the group's connection.
type GroupConn interface {
	sqldb.Conn
	// Release is called before the group's transaction ends. It leaves the connection open.
	Release()
}

// CacheStatements returns a [GroupConn] that keeps statements prepared until the group ends. The
// handlers of a group run the same few statements again and again.
func CacheStatements(conn *sql.Conn) GroupConn {
	return statementCache{conn: conn, statements: map[string]*sql.Stmt{}}
}

// A statementCache prepares a statement when it sees it for the second time.
type statementCache struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt // the value is nil for a statement that has been seen once
}

const maxCachedStatements = 32

func (c statementCache) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if stmt := c.prepared(ctx, query, args); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return c.conn.ExecContext(ctx, query, args...)
}

func (c statementCache) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return c.conn.QueryContext(ctx, query, args...)
}

// prepared returns the prepared statement for a query, or nil if the query is to run without one.
func (c statementCache) prepared(ctx context.Context, query string, args []any) *sql.Stmt {
	stmt, seen := c.statements[query]
	if stmt != nil {
		return stmt
	}
	if !seen {
		if len(args) > 0 && len(c.statements) < maxCachedStatements && isSingleStatement(query) {
			c.statements[query] = nil
		}
		return nil
	}

	stmt, err := c.conn.PrepareContext(ctx, query)
	if err != nil {
		delete(c.statements, query) // Some statements can run, and yet cannot be prepared.
		return nil
	}
	c.statements[query] = stmt
	return stmt
}

func isSingleStatement(query string) bool {
	return !strings.Contains(strings.TrimRight(query, "; \t\r\n"), ";")
}

func (c statementCache) Release() {
	for _, stmt := range c.statements {
		if stmt != nil {
			_ = stmt.Close() // It fails only if the connection is lost.
		}
	}
}
