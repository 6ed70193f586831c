// Package worker runs generated producers and consumers inside a Cloudflare Worker, with claims in
// D1 or a Durable Object. Its program is built with GOOS=js GOARCH=wasm, and started by the loader
// that `qgen export wrangler` writes.
//
//	func main() {
//		worker.Serve(func(ctx context.Context, env worker.Env) (worker.App, error) {
//			db, err := env.D1(ctx, "DB")
//			return worker.App{
//				Config:    runtime.Config{Broker: env.Queues(), Store: db},
//				Consumers: []runtime.Consumer{shop.NewPaymentsConsumer(Payments{})},
//			}, err
//		})
//	}
//
// On other platforms it has only [Binding] and [Schema].
package worker

import (
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// Binding returns the name of the binding through which a queue of the spec is sent to:
// QUEUE_ORDER_EVENTS for order-events.
func Binding(queue string) string {
	return "QUEUE_" + strings.ToUpper(strings.ReplaceAll(queue, "-", "_"))
}

// Schema returns the SQL that creates or upgrades qgen's tables. It is safe to run twice.
func Schema() string { return sqlstore.SQLite().Script() }
