package drivertest

import (
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// attacherTests hold a [driver.Attacher] to its contract.
var attacherTests = map[string]func(*rig){
	"runs attach and close without affecting each other": func(r *rig) {
		store := optional[driver.Attacher](r, "the store", r.Store)
		claim := r.hold("1")
		attach := func(route driver.Route, queues ...driver.Queue) driver.Attachment {
			attachment := must(begin("Attach", func() (driver.Attachment, error) {
				return store.Attach(r.ctx, route, queues)
			}).result(r))(r)
			r.waitUntil("an attachment is ready", func() bool { return attachment.Ready(r.ctx) == nil })
			return attachment
		}

		lasting := attach(driver.Route{}, r.driverQueue())
		closeLasting := sync.OnceValue(lasting.Close)
		r.Cleanup(func() { _ = closeLasting() })
		for range 20 { // more than a pool is likely to have connections
			r.ok(attach(driver.Route{}, r.driverQueue()).Close())
		}
		r.ok(attach(toOutbox).Close()) // a Run that only relays
		err := lasting.Ready(r.ctx)
		r.assert(err == nil, "an attachment is not ready after others were closed: %v", err)
		r.equal("a renewal while one Run is attached", must(r.Store.Renew(r.ctx, claim))(r), true)

		r.ok(closeLasting())
		r.equal("a renewal while no Run is attached", must(r.Store.Renew(r.ctx, claim))(r), true)
	},
}
