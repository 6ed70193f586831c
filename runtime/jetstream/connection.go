package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// requestTimeout is how long the server may take over a request. The time on the wire does not count.
	requestTimeout = 5 * time.Second
	// pingEvery is the pause between pings while an answer is late.
	pingEvery = 250 * time.Millisecond
	// stallLimit is how long nothing at all may arrive before the server counts as unreachable.
	stallLimit = 15 * time.Second
	// slowestRate, in bytes a second, adds to stallLimit the time that a large message may need.
	slowestRate = 16 << 10
)

// A connection wraps the NATS connection, and tells an answer that is slow from one that will not come.
//
// A timeout cannot do that, because an answer waits behind whatever else the connection is carrying. The answer to a
// ping waits in the same way. So a request is given up only after the server has answered pings for a while.
type connection struct {
	nats *nats.Conn
}

// A request describes what a caller waits for.
type request struct {
	subject    string        // where it is sent, by which a permission error is recognized as its own
	bytes      int           // the size of the request or its answer, if that can be large
	serverWait time.Duration // how long the server is asked to wait before it answers
	timeout    time.Duration // replaces requestTimeout, unless it is 0
}

// isNamedIn reports whether a permission error is about r.
func (r request) isNamedIn(violation error) bool {
	_, rest, found := strings.Cut(violation.Error(), `"`+r.subject)
	isExact := strings.HasPrefix(rest, `"`)
	// The client library adds tokens to some subjects of the API.
	hasMoreTokens := strings.HasPrefix(rest, ".") && strings.HasPrefix(r.subject, apiPrefix)
	return found && (isExact || hasMoreTokens)
}

// do calls send, with a context that ends once no answer to r can be expected.
func (c connection) do(ctx context.Context, r request, send func(context.Context) error) error {
	if err := c.awaitConnected(ctx, requestTimeout); err != nil {
		return err
	}
	watched, stop := c.watch(ctx, r)
	defer stop()

	err := send(watched)
	if err != nil && ctx.Err() == nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return c.translate(err)
}

// watch returns a context that ends, with the reason as its cause, once r can no longer be answered.
// Call it just before r is sent.
func (c connection) watch(ctx context.Context, r request) (watched context.Context, stop func()) {
	watched, cancel := context.WithCancelCause(ctx)
	before := c.state()
	timer := time.AfterFunc(r.serverWait+pingEvery, func() {
		cancel(c.awaitFailure(watched, r, before))
	})
	return watched, func() {
		timer.Stop()
		cancel(nil)
	}
}

// A connectionState is a snapshot. Comparing two shows what has happened since a request was sent.
type connectionState struct {
	reconnects uint64
	lastError  error
}

func (c connection) state() connectionState {
	return connectionState{reconnects: c.reconnects(), lastError: c.nats.LastError()}
}

func (c connection) reconnects() uint64 { return c.nats.Stats().Reconnects }

// awaitFailure pings the server until it is clear that r will not be answered, and returns the reason.
// It returns early if ctx ends.
func (c connection) awaitFailure(ctx context.Context, r request, before connectionState) error {
	if r.timeout == 0 {
		r.timeout = requestTimeout
	}
	failure := errNoAnswer
	for range r.timeout / pingEvery {
		if err := c.ping(ctx, r.bytes); err != nil {
			return err
		}
		now := c.state()
		if now.reconnects != before.reconnects {
			return fmt.Errorf("%w: the connection was lost before the answer came", errNotConnected)
		}

		// The server does not answer a request that is not permitted. It sends an error to the whole connection,
		// which keeps only the latest. So an error that names another subject may have replaced the one about r.
		isNew := now.lastError != before.lastError //nolint:errorlint // an equal text can be a new error
		if isNew && errors.Is(now.lastError, nats.ErrPermissionViolation) {
			failure = fmt.Errorf("%w; add that subject to the user's permissions", now.lastError)
			if r.isNamedIn(now.lastError) {
				return failure
			}
		}

		if !wait.Sleep(ctx, pingEvery) {
			return ctx.Err()
		}
	}
	return failure
}

// ping returns nil once the server has read everything that was sent to it, and everything that it had sent has
// arrived. It keeps waiting for as long as other messages arrive.
func (c connection) ping(ctx context.Context, bytes int) error {
	limit := stallLimit + time.Duration(bytes/slowestRate)*time.Second
	for {
		if err := c.checkConnected(); err != nil {
			return err
		}
		received := c.nats.Stats().InMsgs

		limited, cancel := context.WithTimeout(ctx, limit)
		err := c.nats.FlushWithContext(limited)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return c.translate(err)
		}
		if c.nats.Stats().InMsgs == received {
			return errSilent
		}
	}
}

// checkConnected returns an error unless the connection is up.
func (c connection) checkConnected() error {
	switch c.nats.Status() {
	case nats.CONNECTED, nats.DRAINING_SUBS:
		return nil
	case nats.CLOSED, nats.DRAINING_PUBS:
		return fmt.Errorf("%w: the connection is closed, and will not come back", errNotConnected)
	}
	return fmt.Errorf("%w: the client is trying to reconnect", errNotConnected)
}

// awaitConnected is like checkConnected, but waits up to limit if the connection has a reconnect buffer, as an
// application's own may. The caller waits here and does not use that buffer, because a request would stay in it
// after the caller has given up.
func (c connection) awaitConnected(ctx context.Context, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for {
		err := c.checkConnected()
		if err == nil || c.nats.IsClosed() || c.nats.Opts.ReconnectBufSize < 0 || time.Now().After(deadline) {
			return err
		}
		if !wait.Sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// translate turns the client library's errors that follow from a lost connection into errNotConnected.
func (c connection) translate(err error) error {
	switch {
	case isAny(err, nats.ErrReconnectBufExceeded, nats.ErrDisconnected):
		return fmt.Errorf("%w: the connection was lost", errNotConnected)
	case errors.Is(err, nats.ErrConnectionClosed):
		return fmt.Errorf("%w: %w", errNotConnected, err)
	case errors.Is(err, context.DeadlineExceeded) && c.checkConnected() != nil:
		return fmt.Errorf("%w: %w", errNotConnected, err)
	}
	return err
}

// serverAtLeast reports whether the connected server has the given version or a later one.
// A version that cannot be parsed counts as old.
func (c connection) serverAtLeast(major, minor int) bool {
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(c.nats.ConnectedServerVersion(), "%d.%d", &hasMajor, &hasMinor)
	return hasMajor > major || hasMajor == major && hasMinor >= minor
}

func (c connection) inCluster() bool { return c.nats.ConnectedClusterName() != "" }
