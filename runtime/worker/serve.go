//go:build js && wasm

package worker

import (
	"context"
	"errors"
	"fmt"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// An App is what a Worker does.
type App struct {
	Config    runtime.Config
	Consumers []runtime.Consumer
	// Fetch, if set, answers HTTP requests. After an error the answer is a bare 500.
	Fetch func(context.Context, Request) (Response, error)
	// QueueNames, if set, maps each queue's name in the spec, and each dead letter queue's, to its
	// name in this environment, such as payments-staging. No key changes with it.
	QueueNames func(queue string) string
}

// wallTime leaves room for a shutdown within the 15 minutes that Cloudflare gives an event.
const wallTime = 14 * time.Minute

// host is the loader's side, and current the bindings of the event in progress. An instance of the
// program serves one event at a time.
var host, current js.Value

// Serve hands the Worker's events to the app that setup returns, and never returns itself.
// Setup runs for each event, as bindings belong to one.
func Serve(setup func(context.Context, Env) (App, error)) {
	host = js.Global().Get("qgenHost")
	if host.IsUndefined() {
		panic("worker: this program is started by the loader that `qgen export wrangler` writes")
	}
	serve := js.FuncOf(func(_ js.Value, args []js.Value) any {
		kind, event, done := args[0].String(), args[1], args[3]
		current = args[2]
		go func() {
			if result, err := handle(setup, kind, event); err != nil {
				done.Invoke(err.Error())
			} else {
				done.Invoke(nil, result)
			}
		}()
		return nil
	})
	// Any call lets Go run its timers. One that it set during an earlier event never fires by itself.
	host.Call("ready", serve, js.FuncOf(func(js.Value, []js.Value) any { return nil }))
	select {}
}

func handle(setup func(context.Context, Env) (App, error), kind string, event js.Value) (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), wallTime)
	defer cancel()
	app, err := setup(ctx, Env{})
	switch {
	case err != nil:
		return nil, err
	case kind == "queue":
		return nil, app.queue(ctx, event)
	case kind == "scheduled":
		return nil, runtime.Maintain(ctx, app.Config, app.Consumers...)
	case app.Fetch == nil:
		return Response{Status: 404}.toJS(), nil
	}
	response, err := app.Fetch(ctx, requestFromJS(event))
	return response.toJS(), err
}

func (app App) queue(ctx context.Context, batch js.Value) error {
	name, rename := batch.Get("queue").String(), app.QueueNames
	if rename == nil {
		rename = func(name string) string { return name }
	}
	for _, c := range app.Consumers {
		described := c.Describe(app.Config)
		if dead := rename(described.DeadLetterQueue) == name; dead || rename(described.Queue.Name) == name {
			s := newSettler(described, app.Config.Store)
			err := runtime.Process(ctx, app.Config, c, messages(batch.Get("messages"), dead), s.settle)
			s.finish(ctx)
			return errors.Join(err, runtime.Maintain(ctx, app.Config)) // relays what the handlers sent
		}
	}
	return fmt.Errorf("worker: no consumer is for the queue %s; add it to App.Consumers, or set App.QueueNames", name)
}

func messages(list js.Value, dead bool) []*driver.Message {
	msgs := make([]*driver.Message, list.Length())
	for i := range msgs {
		m := list.Index(i)
		msgs[i] = &driver.Message{
			ID: m.Get("id").String(), Body: fromJS(m.Get("body")), Attempt: max(m.Get("attempts").Int(), 1),
			Timestamp: time.UnixMilli(int64(m.Get("timestamp").Float())).UTC(), Dead: dead, Receipt: m,
		}
	}
	return msgs
}
