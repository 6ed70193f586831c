//go:build js && wasm

package worker

import (
	"fmt"
	"syscall/js"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Env gives access to the Worker's bindings during the event in progress. [Serve] passes one to its setup function.
type Env struct{}

// Var returns a text variable or a secret, or "" if there is none.
func (Env) Var(name string) string {
	if v := bindings.Get(name); v.Type() == js.TypeString {
		return v.String()
	}
	return ""
}

// Value returns any binding, for use with syscall/js.
func (Env) Value(name string) js.Value { return bindings.Get(name) }

// binding returns the binding with the given name. A binding that lacks the given method is of the wrong kind, and
// the error then says which kind was wanted, such as "queue".
func binding(name, kind, method string) (js.Value, error) {
	var err error
	v := bindings.Get(name)
	switch {
	case !v.Truthy():
		err = fmt.Errorf("worker: there is no binding %s; add it to the wrangler file", name)
	case v.Type() != js.TypeObject || v.Get(method).Type() != js.TypeFunction:
		err = fmt.Errorf("worker: the binding %s is not a %s; correct it in the wrangler file", name, kind)
	}
	return v, driver.Mark(err, driver.ErrMisconfigured)
}
