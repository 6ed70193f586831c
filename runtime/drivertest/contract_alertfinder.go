package drivertest

import (
	"fmt"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
)

// alertFinderTests check the contract of [driver.AlertFinder].
var alertFinderTests = testGroup{
	"it names the queues with an alert that is due": func(f *fixture) {
		store := optional[driver.AlertFinder](f, "the store", f.store)
		for i, d := range []driver.DeadLetter{
			{Queue: "first"},
			{Queue: "last"},
			{Queue: "postponed"},
			{Queue: "not asked for"},
			{Queue: "another scope", Scope: "other"},
		} {
			d.MessageID, d.Reason = fmt.Sprint(i), "invalid"
			f.noError(f.store.Bury(f.ctx, d, driver.Origin{}))
		}
		f.equal("the alerts that were taken, and so postponed", f.countAlerts("", "postponed"), 1)

		queues := []string{"first", "postponed", "another scope"}
		for i := range 1000 {
			queues = append(queues, fmt.Sprint("empty", i))
		}
		due := must(store.FindAlerts(f.ctx, "", append(queues, "last")))(f)
		f.equal("the queues with an alert", slices.Sorted(slices.Values(due)), []string{"first", "last"})
		f.equal("the alerts that are still due afterwards", f.countAlerts("", "first"), 1)
	},
}
