// Package jetstream is a broker on NATS JetStream 2.9 or later. Claims and dead letters go to any
// SQL store.
//
// The queue payments is the subject qgen.payments, kept in the work-queue stream qgen-payments and
// read by the durable consumer qgen. Any NATS client can publish a JSON body to that subject.
package jetstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/secret"
)

// requestTimeout bounds the wait for each of the server's replies.
const requestTimeout = 5 * time.Second

var errOutOfReach = errors.New("jetstream: the server is out of reach")

// A Broker is the Broker of a runtime.Config, and a producer's sender.
type Broker struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	owned    bool
	rename   func(string) string
	replicas int
	streams  sync.Map // those that have been checked: driver.Queue to *stream
}

var _ driver.Broker = (*Broker)(nil)

// An Option changes how a broker is opened.
type Option func(*Broker)

// WithQueueNames maps each queue's name in the spec to its name on this server, such as
// payments-staging. No key changes with it.
func WithQueueNames(rename func(queue string) string) Option {
	return func(b *Broker) { b.rename = rename }
}

// WithReplicas sets how many servers of a cluster keep each stream. The default is one.
func WithReplicas(n int) Option { return func(b *Broker) { b.replicas = n } }

// Open connects to the servers in url, which commas separate, and reconnects for ever.
// For TLS files or credentials, connect with package nats and use [New].
func Open(ctx context.Context, url string, opts ...Option) (*Broker, error) {
	conn, err := nats.Connect(url, nats.Name("qgen"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // it would repeat, on standard error, what the runtime logs
		nats.ReconnectBufSize(-1))                                         // a send fails while we are away, rather than wait in memory
	if err != nil {
		return nil, secret.Hide(fmt.Errorf("jetstream: connect to %s: %w", url, err), url)
	}
	b, err := New(ctx, conn, opts...)
	if err != nil {
		conn.Close()
		return nil, err
	}
	b.owned = true
	return b, nil
}

// New uses the application's own connection, which should have nats.MaxReconnects(-1).
func New(ctx context.Context, conn *nats.Conn, opts ...Option) (*Broker, error) {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(requestTimeout))
	if err == nil {
		_, err = js.AccountInfo(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("jetstream: %w", err)
	}
	b := &Broker{conn: conn, js: js, rename: func(name string) string { return name }, replicas: 1}
	for _, opt := range opts {
		opt(b)
	}
	return b, nil
}

// Close closes a connection from [Open]. It leaves open the one that was passed to [New].
func (b *Broker) Close() error {
	b.js.CleanupPublisher()
	if b.owned {
		b.conn.Close()
	}
	return nil
}
