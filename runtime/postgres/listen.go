package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

var errPooler = errors.New("behind a pooler")

// newBell returns a bell that listens for other processes' sends once a consumer wants it.
// Whenever it cannot, consumers poll, so its errors need no one's attention.
func newBell(pool *pgxpool.Pool) (bell *sqlstore.Bell, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var start sync.Once
	var listener sync.WaitGroup
	bell = new(sqlstore.Bell)
	keepListening := func() {
		for !errors.Is(listen(ctx, pool, bell), errPooler) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
	}
	bell.Wanted = func() { start.Do(func() { listener.Go(keepListening) }) }
	return bell, func() {
		start.Do(func() {})
		cancel()
		listener.Wait()
	}
}

func listen(ctx context.Context, pool *pgxpool.Pool, bell *sqlstore.Bell) error {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }()

	// A pooler makes up the process id that it greets a client with. Behind one, a LISTEN would
	// stay with a connection that is lent to others, and we would hear nothing.
	var pid int64
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
		return err
	}
	if pid != int64(conn.PgConn().PID()) {
		return errPooler
	}
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	bell.SetConnected(true)
	defer bell.SetConnected(false)
	for {
		quiet, cancel := context.WithTimeout(ctx, 30*time.Second)
		n, err := conn.WaitForNotification(quiet)
		cancel()
		if n != nil {
			bell.Ring(n.Payload)
		}
		if pgconn.Timeout(err) && ctx.Err() == nil { // silence may be a dead connection
			ping, cancel := context.WithTimeout(ctx, 10*time.Second)
			err = conn.Ping(ping)
			cancel()
		}
		if err != nil {
			return err
		}
	}
}
