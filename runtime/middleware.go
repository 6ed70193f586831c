package runtime

import (
	"context"
	"fmt"

	"github.com/qgen-go/qgen/runtime/internal/core/handler"
)

// A Middleware runs around each call of a handler: after the key is claimed, inside the transaction of a
// transactional handler, and within the timeout. It calls next to run the rest of [Config.Middleware] and
// then the handler. It can change the context and the error, within these rules:
//
//   - Next runs at most once, and not after the middleware has returned or ctx has ended. It returns a panic
//     as an error. The context that it passes on ends with ctx at the latest.
//   - Returning nil without a successful call of next is a failed attempt.
//   - The success of an external handler is final, whatever the middleware returns.
//   - Under in_doubt: hold, only the handler can say that its run has had no effect.
//
// A middleware cannot call [Delivery.Commit]. It runs once for a call of a batch handler; see [Delivery.Batch].
type Middleware func(ctx context.Context, d Delivery, next func(context.Context) error) error

func checkMiddleware(list []Middleware) error {
	for i, m := range list {
		if m == nil {
			return fmt.Errorf("qgen: Config.Middleware[%d] is nil", i)
		}
	}
	return nil
}

// handlerMiddleware returns list as package handler calls it.
func handlerMiddleware(list []Middleware) []handler.Middleware {
	var converted []handler.Middleware
	for _, m := range list {
		converted = append(converted, func(ctx context.Context, info handler.Info, next handler.Next) error {
			return m(ctx, newDelivery(info), next)
		})
	}
	return converted
}
