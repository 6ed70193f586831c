package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// A listener passes the NOTIFY of other processes' sends on to a notifier. It connects when the first
// consumer waits. While it has no connection, consumers poll, so it does not report its errors.
type listener struct {
	pool     *pgxpool.Pool
	notifier *queue.Notifier

	start      sync.Once
	running    sync.WaitGroup
	cancel     context.CancelFunc
	disconnect atomic.Pointer[context.CancelFunc] // closes the current connection
}

func newListener(pool *pgxpool.Pool) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{pool: pool, notifier: new(queue.Notifier), cancel: cancel}
	l.notifier.OnWatch = func() {
		l.start.Do(func() { l.running.Go(func() { l.keepListening(ctx) }) })
	}
	return l
}

func (l *listener) stop() {
	l.start.Do(func() {}) // This keeps it from starting later.
	l.cancel()
	l.running.Wait()
}

// reconnect drops the connection, which after a failover would get no more notifications.
func (l *listener) reconnect() {
	if disconnect := l.disconnect.Load(); disconnect != nil {
		(*disconnect)()
	}
}

func (l *listener) keepListening(ctx context.Context) {
	for ctx.Err() == nil {
		connCtx, disconnect := context.WithCancel(ctx)
		l.disconnect.Store(&disconnect)
		_ = l.listen(connCtx)
		disconnect()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// listen connects, and passes notifications on until the connection fails or ctx ends.
func (l *listener) listen(ctx context.Context) error {
	pooled, err := l.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}

	l.notifier.SetListening(true)
	defer l.notifier.SetListening(false)
	for {
		if err := l.receive(ctx, conn); err != nil {
			return err
		}
	}
}

// receive waits for one notification. After a long silence, it checks that the connection is alive.
func (l *listener) receive(ctx context.Context, conn *pgx.Conn) error {
	waitCtx, cancelWait := context.WithTimeout(ctx, 30*time.Second)
	defer cancelWait()
	notification, err := conn.WaitForNotification(waitCtx)
	if notification != nil {
		l.notifier.Notify(notification.Payload)
	}
	if !pgconn.Timeout(err) || ctx.Err() != nil {
		return err
	}

	pingCtx, cancelPing := context.WithTimeout(ctx, 10*time.Second)
	defer cancelPing()
	return conn.Ping(pingCtx)
}
