//go:build js && wasm

package worker

import (
	"context"
	"errors"
	"fmt"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// An App describes what a Worker does with its events.
type App struct {
	// Config needs the broker of [Env.Queues], and a store from [Env.D1] or [Env.DurableObject].
	Config runtime.Config
	// Consumers handle the batches of their queues and dead letter queues. None may have order_by.
	Consumers []runtime.Consumer
	// Fetch, if set, answers HTTP requests. If it returns an error, the answer is a 500 without a body.
	Fetch func(context.Context, Request) (Response, error)
	// QueueNames, if set, maps each queue's name in the spec, and each dead letter queue's, to its
	// name in this environment, such as payments-staging. Keys still use the name in the spec.
	QueueNames func(queue string) string
}

// eventTimeout leaves time for a shutdown within the 15 minutes that Cloudflare gives an event.
const eventTimeout = 14 * time.Minute

var (
	// host has the functions that the loader, templates/worker.mjs, offers to Go.
	host js.Value
	// bindings is the env of the event in progress. An instance of the program serves one event at a time.
	bindings js.Value
)

// Serve passes the Worker's events to the app that setup returns. It never returns.
// It calls setup for each event, because bindings are valid only during their own event.
func Serve(setup func(context.Context, Env) (App, error)) {
	host = js.Global().Get("qgenHost")
	if host.IsUndefined() {
		panic("worker: this program is started by the loader that `qgen export wrangler` writes")
	}

	serve := js.FuncOf(func(_ js.Value, args []js.Value) any {
		kind := args[0].String()
		event := args[1]
		bindings = args[2]
		done := args[3]
		go func() { // A js.Func must not block.
			if result, err := handleEvent(setup, kind, event); err != nil {
				done.Invoke(err.Error())
			} else {
				done.Invoke(nil, result)
			}
		}()
		return nil
	})
	// A timer that Go has set during an earlier event never fires by itself. Any call into Go runs the timers that
	// are due, so the loader calls this empty function regularly.
	tick := js.FuncOf(func(js.Value, []js.Value) any { return nil })

	host.Call("ready", serve, tick)
	select {}
}

// handleEvent handles an event of the kind queue, scheduled or fetch. Only the last has a result.
func handleEvent(setup func(context.Context, Env) (App, error), kind string, event js.Value) (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
	defer cancel()
	app, err := setup(ctx, Env{})
	if err != nil {
		return nil, err
	}
	if err := app.check(); err != nil {
		return nil, err
	}

	switch kind {
	case "queue":
		return nil, app.handleBatch(ctx, event)
	case "scheduled":
		return nil, runtime.Maintain(ctx, app.Config, app.Consumers...)
	}
	if app.Fetch == nil {
		return Response{Status: 404}.toJS(), nil
	}
	published.Store(false)
	response, err := app.Fetch(ctx, requestFromJS(event))
	app.relayPublished(ctx)
	return response.toJS(), err
}

// check returns an error for a consumer that cannot work in a Worker. Each kind of event fails with it, so that
// it shows at the first request, and not only once a message comes.
func (app App) check() error {
	for _, c := range app.Consumers {
		if err := cflimits.CheckConsumer(c.Describe(app.Config)); err != nil {
			return fmt.Errorf("worker: %w", err)
		}
	}
	return nil
}

// handleBatch runs the consumer of the queue that a batch came from, and then relays the outbox.
func (app App) handleBatch(ctx context.Context, batch js.Value) error {
	name := batch.Get("queue").String()
	for _, c := range app.Consumers {
		described := c.Describe(app.Config)
		isDead := app.rename(described.DeadLetterQueue) == name
		if !isDead && app.rename(described.Queue.Name) != name {
			continue
		}

		outbox.forget()
		s := newSettler(described, app.Config.Store)
		err := runtime.Process(ctx, app.Config, c, messagesFromJS(batch.Get("messages"), isDead), s.settle)
		s.finish(ctx)
		if outbox.isKnownEmpty() {
			return err
		}
		return errors.Join(err, runtime.Maintain(ctx, app.Config))
	}
	return fmt.Errorf("worker: no consumer is for the queue %s; add it to App.Consumers, or set App.QueueNames", name)
}

// rename returns the name that a queue of the spec has in this environment.
func (app App) rename(queue string) string {
	if app.QueueNames == nil {
		return queue
	}
	return app.QueueNames(queue)
}

// messagesFromJS converts the loader's messages. The Receipt of each is the JavaScript object, with its ack and retry.
func messagesFromJS(list js.Value, isDead bool) []*driver.Message {
	msgs := make([]*driver.Message, list.Length())
	for i := range msgs {
		m := list.Index(i)
		msgs[i] = &driver.Message{
			ID:        m.Get("id").String(),
			Body:      fromJS(m.Get("body")),
			Attempt:   max(m.Get("attempts").Int(), 1),
			Timestamp: time.UnixMilli(int64(m.Get("timestamp").Float())).UTC(),
			Dead:      isDead,
			Receipt:   m,
		}
	}
	return msgs
}
