package sqlite

import (
	"context"
	"database/sql/driver"
	"regexp"

	modernc "modernc.org/sqlite"
)

// A cachingConnector makes connections that keep their statements prepared. The driver would parse a
// statement each time, which takes longer than running it.
type cachingConnector struct{ driver.Connector }

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if full, ok := inner.(driverConn); ok {
		return &cachingConn{driverConn: full, statements: map[string]*statement{}}, err
	}
	return inner, err
}

// driverConn lists the methods of the driver's connections. A wrapper embeds it, so that database/sql
// still finds each of them. The same goes for driverStmt and driverRows.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
	NewBackup(string) (*modernc.Backup, error) // for sql.Conn.Raw
	NewRestore(string) (*modernc.Backup, error)
}

type cachingConn struct {
	driverConn
	statements map[string]*statement // the value is nil for a query that is not cacheable
}

type statement struct {
	driverStmt
	reading bool // whether its rows are open
}

type driverStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

const (
	maxStatements  = 128  // in the cache of one connection
	maxQueryLength = 8192 // in bytes; a query this long is not cached
)

// cacheable matches the queries that may stay prepared. A PRAGMA may not, as it acts when it is prepared.
var cacheable = regexp.MustCompile(`(?i)^\s*(SELECT|INSERT|UPDATE|DELETE|WITH|BEGIN|COMMIT|SAVEPOINT|ROLLBACK)\b`)

// prepared returns the cached statement for a query, or nil if the query must go to the driver as it is.
func (c *cachingConn) prepared(ctx context.Context, query string) *statement {
	s, seen := c.statements[query]
	if !seen {
		s = c.addToCache(ctx, query)
	}
	if s == nil || s.reading {
		return nil
	}
	return s
}

// addToCache prepares a query that is not in the cache. It returns nil if the query cannot be cached.
func (c *cachingConn) addToCache(ctx context.Context, query string) *statement {
	if len(query) >= maxQueryLength {
		return nil
	}
	if len(c.statements) >= maxStatements {
		c.clearCache()
	}
	if !cacheable.MatchString(query) {
		c.statements[query] = nil
		return nil
	}

	stmt, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil // The driver reports the error when it runs the query.
	}
	s := &statement{driverStmt: stmt.(driverStmt)}
	c.statements[query] = s
	return s
}

// clearCache closes each cached statement whose rows are not being read.
func (c *cachingConn) clearCache() {
	for query, s := range c.statements {
		if s != nil && s.reading {
			continue
		}
		delete(c.statements, query)
		if s != nil {
			_ = s.Close() // It could only repeat the error of the statement's last run.
		}
	}
}

func (c *cachingConn) Close() error {
	c.clearCache()
	return c.driverConn.Close()
}

func (c *cachingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if s := c.prepared(ctx, query); s != nil {
		return s.ExecContext(ctx, args)
	}
	return c.driverConn.ExecContext(ctx, query, args)
}

func (c *cachingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s := c.prepared(ctx, query)
	if s == nil {
		return c.driverConn.QueryContext(ctx, query, args)
	}
	inner, err := s.QueryContext(ctx, args)
	if err != nil {
		return nil, err
	}
	s.reading = true
	return rows{driverRows: inner.(driverRows), statement: s}, nil
}

type driverRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypeNullable
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeScanType
}

// rows are the result of a cached statement, which can run again once they are closed.
type rows struct {
	driverRows
	statement *statement
}

func (r rows) Close() error {
	r.statement.reading = false
	return r.driverRows.Close()
}
