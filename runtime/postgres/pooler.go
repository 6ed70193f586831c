package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

// isBehindPooler reports whether pool connects to a pooler such as PgBouncer. A pooler greets a client
// with a process id that it has made up, which differs from that of the server's process.
func isBehindPooler(ctx context.Context, pool *pgxpool.Pool) (bool, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release()

	var pid int64
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return false, err
	}
	return pid != int64(conn.Conn().PgConn().PID()), nil
}

var errNoSession = errors.New("the pooler has accepted a connection, and has no session free for it")

// sessionWait is how long a pooler gets to find a session for a new connection.
const sessionWait = 2 * time.Second

// openChecked is stdlib.OpenDBFromPool for a pool behind a pooler. A pooler that is full accepts a new
// connection, and lets its first statement wait for minutes. This turns that into a refusal, after
// which the store makes do with the connections that it has.
func openChecked(pool *pgxpool.Pool) *sql.DB {
	db := sql.OpenDB(checkingConnector{stdlib.GetPoolConnector(pool)})
	db.SetMaxIdleConns(0) // Idle connections stay in the pgx pool.
	return db
}

// A checkingConnector pings each connection the first time that it is used.
type checkingConnector struct{ driver.Connector }

func (c checkingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}

	const checked = "qgen.checked"
	native := conn.(*stdlib.Conn).Conn().PgConn()
	if native.CustomData()[checked] != nil {
		return conn, nil
	}

	waiting, cancel := context.WithTimeoutCause(ctx, sessionWait, errNoSession)
	defer cancel()
	if err := native.Ping(waiting); err != nil {
		_ = conn.Close() // This returns it to the pgx pool, which drops it.
		if waiting.Err() != nil {
			err = context.Cause(waiting)
		}
		return nil, err
	}
	native.CustomData()[checked] = true
	return conn, nil
}
