package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// openCounted opens qgen's store on a database, and counts each query and each ping that it sends. The count is kept
// in the client, so that other clients of the server do not change it. The pools end with the step's process.
func openCounted(ctx context.Context, db *database, queries *atomic.Int64) (qgenStore, error) {
	switch db.on {
	case onPostgres:
		config, err := pgxpool.ParseConfig(db.dsn)
		if err != nil {
			return nil, err
		}
		config.MaxConns = 16 // as in postgres.Open
		config.ConnConfig.AfterNetConnect = func(_ context.Context, _ *pgconn.Config, conn net.Conn) (net.Conn, error) {
			return countedSocket{conn, postgresQueries, queries}, nil
		}
		pool, err := pgxpool.NewWithConfig(ctx, config)
		if err != nil {
			return nil, err
		}
		return postgres.New(ctx, pool)

	case onMySQL:
		config, err := mysqldriver.ParseDSN(db.dsn)
		if err != nil {
			return nil, err
		}
		network := config.Net
		config.Net = "counted"
		mysqldriver.RegisterDialContext(config.Net, func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return countedSocket{conn, mysqlQueries, queries}, err
		})
		return mysql.Open(ctx, config.FormatDSN())
	}

	connector, err := modernc.NewConnector(db.dsn + "?_pragma=busy_timeout(60000)")
	if err != nil {
		return nil, err
	}
	return sqlite.New(ctx, sql.OpenDB(countedConnector{connector, queries}))
}

// A countedSocket counts the queries that are written to a server. Both drivers write only whole messages.
type countedSocket struct {
	net.Conn
	queriesIn func(written []byte) int64
	queries   *atomic.Int64
}

func (s countedSocket) Write(p []byte) (int, error) {
	s.queries.Add(s.queriesIn(p))
	return s.Conn.Write(p)
}

// postgresQueries counts the messages Query and Execute. A message starts with its type and its length, except for the
// first of a connection, which starts with a zero.
func postgresQueries(written []byte) (n int64) {
	for len(written) >= 5 && written[0] != 0 {
		if written[0] == 'Q' || written[0] == 'E' {
			n++
		}
		size := 1 + int(binary.BigEndian.Uint32(written[1:]))
		written = written[min(size, len(written)):]
	}
	return n
}

// mysqlQueries returns 1 for a packet that runs a statement or pings. A command's packet has three bytes of length,
// the sequence number 0, and then the command.
func mysqlQueries(packet []byte) int64 {
	const comQuery, comPing, comStmtExecute = 0x03, 0x0e, 0x17
	if len(packet) >= 5 && packet[3] == 0 && slices.Contains([]byte{comQuery, comPing, comStmtExecute}, packet[4]) {
		return 1
	}
	return 0
}

// A countedConnector counts the statements that run on SQLite. Its connections have only the methods of driver.Conn,
// so database/sql runs each query through Prepare.
type countedConnector struct {
	driver.Connector
	queries *atomic.Int64
}

func (c countedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	return countedConn{conn, c.queries}, err
}

type countedConn struct {
	driver.Conn
	queries *atomic.Int64
}

func (c countedConn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.Conn.Prepare(query)
	return countedStmt{stmt, c.queries}, err
}

type countedStmt struct {
	driver.Stmt
	queries *atomic.Int64
}

func (s countedStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.queries.Add(1)
	return s.Stmt.(driver.StmtExecContext).ExecContext(ctx, args)
}

func (s countedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	s.queries.Add(1)
	return s.Stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
}
