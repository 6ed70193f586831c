//go:build js && wasm

package worker

import (
	"context"
	"errors"
	"syscall/js"
)

// await calls a method of a JavaScript object, and waits for its result if that is a promise. If the method throws,
// await returns an error. It must not be called from a js.Func, as that would block the event loop.
func await(ctx context.Context, object js.Value, method string, args ...any) (js.Value, error) {
	if err := ctx.Err(); err != nil {
		return js.Value{}, err
	}
	type outcome struct {
		value js.Value
		err   error
	}
	settled := make(chan outcome, 1)

	// The loader calls this once, with the text of an error or null, and then the result.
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

// waitUntilIdle returns when every other goroutine is blocked. Go returns to JavaScript only then, and only then can
// a promise call back, even one that is resolved already.
func waitUntilIdle() {
	_, _ = await(context.Background(), js.Global().Get("Promise"), "resolve") // This cannot fail.
}

// toJS copies b into a Uint8Array.
func toJS(b []byte) js.Value {
	array := js.Global().Get("Uint8Array").New(len(b))
	js.CopyBytesToJS(array, b)
	return array
}

// fromJS copies the bytes of a Uint8Array.
func fromJS(array js.Value) []byte {
	b := make([]byte, array.Length())
	js.CopyBytesToGo(b, array)
	return b
}
