package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A listener rings a bell for other processes' sends, once a consumer wants that. Whenever it cannot,
// consumers poll, so its errors need no one's attention.
type listener struct {
	pool *pgxpool.Pool
	bell *sqlstore.Bell

	start   sync.Once
	running sync.WaitGroup
	cancel  context.CancelFunc
	hangUp  atomic.Pointer[context.CancelFunc] // ends the present connection
}

func newListener(pool *pgxpool.Pool) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{pool: pool, bell: new(sqlstore.Bell), cancel: cancel}
	l.bell.Wanted = func() {
		l.start.Do(func() { l.running.Go(func() { l.keepListening(ctx) }) })
	}
	return l
}

func (l *listener) stop() {
	l.start.Do(func() {})
	l.cancel()
	l.running.Wait()
}

// reconnect drops the connection, which after a failover would hear nothing.
func (l *listener) reconnect() {
	if hangUp := l.hangUp.Load(); hangUp != nil {
		(*hangUp)()
	}
}

func (l *listener) keepListening(ctx context.Context) {
	for ctx.Err() == nil {
		connection, hangUp := context.WithCancel(ctx)
		l.hangUp.Store(&hangUp)
		_ = listen(connection, l.pool, l.bell)
		hangUp()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func listen(ctx context.Context, pool *pgxpool.Pool, bell *sqlstore.Bell) error {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }()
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
