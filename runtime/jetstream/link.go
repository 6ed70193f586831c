package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// requestTimeout is how long the server may take over a request. The time on the wire does not count.
	requestTimeout = 5 * time.Second
	// pingEvery is the pause between pings while an answer is late.
	pingEvery = 250 * time.Millisecond
	// stallLimit is how long nothing at all may arrive before the server counts as out of reach.
	stallLimit = 15 * time.Second
	// slowestRate, in bytes a second, adds to stallLimit the time that a large message may need.
	slowestRate = 16 << 10
)

// A link is the connection to the server. It tells an answer that is slow from one that will not come.
//
// A timeout cannot do that, as an answer waits behind whatever else the connection is carrying. The answer to a
// ping waits in the same line. So a request is given up only after the server has answered pings for a while.
type link struct {
	conn *nats.Conn
}

// A request describes what a caller waits for.
type request struct {
	subject string        // where it is sent, to recognize the server's complaint that this is not permitted
	bytes   int           // the size of the request or its answer, if that can be large
	hold    time.Duration // how long the server is asked to wait before it answers
	timeout time.Duration // replaces requestTimeout
}

// isNamedIn reports whether a violation of permissions is about r. The library adds tokens to some subjects of the API.
func (r request) isNamedIn(violation error) bool {
	_, rest, found := strings.Cut(violation.Error(), `"`+r.subject)
	isLonger := strings.HasPrefix(rest, ".") && strings.HasPrefix(r.subject, apiPrefix)
	return found && (strings.HasPrefix(rest, `"`) || isLonger)
}

// do calls send, with a context that ends once no answer can be expected.
func (l link) do(ctx context.Context, r request, send func(context.Context) error) error {
	if err := l.awaitConnection(ctx, requestTimeout); err != nil {
		return err
	}
	watched, stop := l.watch(ctx, r)
	defer stop()
	err := send(watched)
	if err != nil && ctx.Err() == nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return l.explain(err)
}

// ask is [link.do] for a call of the JetStream API that is safe to repeat. The operation is the part of its subject
// after $JS.API. A cluster drops requests about a stream or a consumer that is being created or is electing a
// leader, so the call is repeated once, soon.
func ask[T any](ctx context.Context, l link, operation string, call func(context.Context) (T, error)) (T, error) {
	var answer T
	send := func(ctx context.Context) (err error) {
		answer, err = call(ctx)
		return err
	}
	err := l.do(ctx, request{subject: apiPrefix + operation, timeout: time.Second}, send)
	if errors.Is(err, errNoAnswer) {
		err = l.do(ctx, request{subject: apiPrefix + operation}, send)
	}
	return answer, err
}

const apiPrefix = "$JS.API."

// watch returns a context that ends, with the reason as its cause, once r can no longer be answered.
// It is called just before r is sent.
func (l link) watch(ctx context.Context, r request) (watched context.Context, stop func()) {
	watched, cancel := context.WithCancelCause(ctx)
	before := l.state()
	timer := time.AfterFunc(r.hold+pingEvery, func() { cancel(l.awaitFailure(watched, r, before)) })
	return watched, func() {
		timer.Stop()
		cancel(nil)
	}
}

// A linkState is what is compared to learn what has happened since a request was sent.
type linkState struct {
	reconnects uint64
	lastError  error
}

func (l link) state() linkState { return linkState{l.reconnects(), l.conn.LastError()} }

func (l link) reconnects() uint64 { return l.conn.Stats().Reconnects }

// awaitFailure returns why r will not be answered. It returns early if ctx ends.
func (l link) awaitFailure(ctx context.Context, r request, before linkState) error {
	if r.timeout == 0 {
		r.timeout = requestTimeout
	}
	failure := errNoAnswer
	for range r.timeout / pingEvery {
		if err := l.ping(ctx, r.bytes); err != nil {
			return err
		}
		now := l.state()
		if now.reconnects != before.reconnects {
			return fmt.Errorf("%w: the connection was lost before the answer came", errNotConnected)
		}
		// The server does not answer a request that is not permitted. It sends an error to the whole connection,
		// which keeps only the latest. So one that names another subject may have replaced ours.
		isNew := now.lastError != before.lastError //nolint:errorlint // an equal text can be a new error
		if isNew && errors.Is(now.lastError, nats.ErrPermissionViolation) {
			failure = fmt.Errorf("%w; add that subject to the user's permissions", now.lastError)
			if r.isNamedIn(now.lastError) {
				return failure
			}
		}
		if !sleep(ctx, pingEvery) {
			return ctx.Err()
		}
	}
	return failure
}

// ping returns nil once the server has read all that was sent before, and all that it had sent has arrived.
func (l link) ping(ctx context.Context, bytes int) error {
	limit := stallLimit + time.Duration(bytes/slowestRate)*time.Second
	for {
		if err := l.connected(); err != nil {
			return err
		}
		received := l.conn.Stats().InMsgs
		limited, cancel := context.WithTimeout(ctx, limit)
		err := l.conn.FlushWithContext(limited)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return l.explain(err)
		}
		if l.conn.Stats().InMsgs == received {
			return errSilent
		}
	}
}

// connected returns an error unless the connection is up.
func (l link) connected() error {
	switch l.conn.Status() {
	case nats.CONNECTED, nats.DRAINING_SUBS:
		return nil
	case nats.CLOSED, nats.DRAINING_PUBS:
		return fmt.Errorf("%w: the connection is closed, and will not come back", errNotConnected)
	}
	return fmt.Errorf("%w: the client is trying to reconnect", errNotConnected)
}

// awaitConnection is [link.connected], but waits for an application's own connection if that is set to carry its
// requests over a reconnect. Nothing is put in its buffer, where it would stay after the caller has given up.
func (l link) awaitConnection(ctx context.Context, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for {
		err := l.connected()
		if err == nil || l.conn.IsClosed() || l.conn.Opts.ReconnectBufSize < 0 || time.Now().After(deadline) {
			return err
		}
		if !sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// explain replaces the client library's errors that are only symptoms of something else.
func (l link) explain(err error) error {
	switch {
	case isAny(err, nats.ErrReconnectBufExceeded, nats.ErrDisconnected):
		return fmt.Errorf("%w: the connection was lost", errNotConnected)
	case errors.Is(err, nats.ErrConnectionClosed):
		return fmt.Errorf("%w: %w", errNotConnected, err)
	case errors.Is(err, context.DeadlineExceeded) && l.connected() != nil:
		return fmt.Errorf("%w: %w", errNotConnected, err)
	}
	return err
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// atLeast reports whether the connected server has the given version or a later one.
func (l link) atLeast(major, minor int) bool {
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(l.conn.ConnectedServerVersion(), "%d.%d", &hasMajor, &hasMinor) // unreadable counts as old
	return hasMajor > major || hasMajor == major && hasMinor >= minor
}
