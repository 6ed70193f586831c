//go:build js && wasm

package worker

import (
	"fmt"
	"syscall/js"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Env gives access to the Worker's bindings.
type Env struct{}

// Var returns a text variable or a secret, or "" if there is none.
func (Env) Var(name string) string {
	if v := current.Get(name); v.Type() == js.TypeString {
		return v.String()
	}
	return ""
}

// Value returns any binding, for use with syscall/js.
func (Env) Value(name string) js.Value { return current.Get(name) }

// binding returns a binding that has the given method, by which it is known to be a what.
func binding(name, what, method string) (js.Value, error) {
	var err error
	v := current.Get(name)
	switch {
	case !v.Truthy():
		err = fmt.Errorf("worker: there is no binding %s; add it to the wrangler file", name)
	case v.Type() != js.TypeObject || v.Get(method).Type() != js.TypeFunction:
		err = fmt.Errorf("worker: the binding %s is no %s; correct it in the wrangler file", name, what)
	}
	return v, driver.Mark(err, driver.ErrMisconfigured)
}
