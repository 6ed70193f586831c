package handlertx

import (
	"context"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Cursor is the result of a query that is still being read. It is closed with the handler's Tx.
type Cursor struct {
	guard       *guard
	ctx         context.Context
	cancel      context.CancelFunc
	closeResult CloseFunc
}

// A CloseFunc closes the result of a query, and returns any error that reading it has met.
type CloseFunc func() error

// OpenRaw lets an adapter run queries on the driver's own connection, with the checks of a handler's
// Tx. It calls start, which runs the queries, unless one of them is not allowed.
func OpenRaw(
	ctx context.Context, handlerTx driver.Tx, queries []string,
	start func(ctx context.Context, driverConn any) (CloseFunc, error),
) (*Cursor, error) {
	t, ok := handlerTx.(*tx)
	if !ok {
		return nil, fmt.Errorf("qgen: a %T is not the Tx of a handler", handlerTx)
	}
	g := &t.guard
	return g.openCursor(g.callContext(ctx), queries, func(ctx context.Context) (CloseFunc, error) {
		var closeResult CloseFunc
		err := g.conn.Raw(func(driverConn any) (err error) {
			closeResult, err = start(ctx, driverConn)
			return err
		})
		return closeResult, err
	})
}

// openCursor calls start, which runs the queries, unless one of them is not allowed.
func (g *guard) openCursor(
	ctx context.Context, queries []string, start func(context.Context) (CloseFunc, error),
) (*Cursor, error) {
	for _, query := range queries {
		if err := g.admit(query); err != nil {
			return nil, err
		}
	}

	c := &Cursor{guard: g}
	c.ctx, c.cancel = context.WithCancel(ctx)
	err := c.Use(func() (err error) {
		c.closeResult, err = start(c.ctx)
		if err != nil {
			return err
		}
		if g.cursors == nil {
			g.cursors = map[*Cursor]struct{}{}
		}
		g.cursors[c] = struct{}{}
		return nil
	})
	if err != nil {
		c.cancel()
		return nil, err
	}
	return c, nil
}

// Use calls fn, which reads the result, if the transaction is alive.
func (c *Cursor) Use(fn func() error) error { return c.guard.use(c.ctx, c.cancel, fn) }

// Close closes the result, unless it is closed already.
func (c *Cursor) Close() error {
	c.guard.mu.Lock()
	defer c.guard.mu.Unlock()
	return c.closeLocked()
}

func (c *Cursor) closeLocked() error {
	if _, open := c.guard.cursors[c]; !open {
		return nil
	}
	delete(c.guard.cursors, c)
	defer c.cancel()
	return c.guard.recordError(c.closeResult())
}
