//go:build js && wasm

package worker

import (
	"context"
	"errors"
	"syscall/js"
)

// await calls a method, and waits for its result if that is a promise. A throw is an error.
// It must not be called from a js.Func, which would stop the event loop.
func await(ctx context.Context, object js.Value, method string, args ...any) (js.Value, error) {
	if err := ctx.Err(); err != nil {
		return js.Value{}, err
	}
	type outcome struct {
		value js.Value
		err   error
	}
	settled := make(chan outcome, 1)
	var callback js.Func
	callback = js.FuncOf(func(_ js.Value, args []js.Value) any {
		callback.Release()
		if args[0].IsNull() {
			settled <- outcome{value: args[1]}
		} else {
			settled <- outcome{err: errors.New(args[0].String())}
		}
		return nil
	})
	host.Call("call", callback, object, method, args)
	select {
	case o := <-settled:
		return o.value, o.err
	case <-ctx.Done():
		return js.Value{}, ctx.Err()
	}
}

func toJS(b []byte) js.Value {
	array := js.Global().Get("Uint8Array").New(len(b))
	js.CopyBytesToJS(array, b)
	return array
}

func fromJS(array js.Value) []byte {
	b := make([]byte, array.Length())
	js.CopyBytesToGo(b, array)
	return b
}
