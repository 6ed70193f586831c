package drivertest_test

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
)

var outliverFaults = contract{
	"Each later call on the Tx must ignore the end of its own context": {
		{"ignores Outlive", "tx/an Outliver", "after the handler's context had ended",
			outliveWith(func(driver.Outliver, ctx) {})},
	},
	"but only if handler has ended by then": {
		{"ignores every context after Outlive", "tx/an Outliver", "while the handler's had not ended",
			outliveWith(func(tx driver.Outliver, handler ctx) {
				ended, cancel := context.WithCancel(handler)
				cancel()
				tx.Outlive(ended)
			})},
	},
}

type outliver struct {
	driver.Tx
	outlive func(driver.Outliver, ctx)
}

func (o outliver) Outlive(handler ctx) { o.outlive(o.Tx.(driver.Outliver), handler) }

func outliveWith(outlive func(tx driver.Outliver, handler ctx)) func(*adapter) {
	return func(a *adapter) {
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			return a.db.Complete(c, b, r, func(tx driver.Tx) error { return w(outliver{tx, outlive}) })
		}
	}
}
