package drivertest

import (
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// attacherTests check the contract of [driver.Attacher].
var attacherTests = testGroup{
	"runs attach and close without affecting each other": func(f *fixture) {
		store := optional[driver.Attacher](f, "the store", f.store)
		claim := f.acquire("1")
		attach := func(route driver.Route, queues ...driver.Queue) driver.Attachment {
			call := inBackground("Attach", func() (driver.Attachment, error) {
				return store.Attach(f.ctx, route, queues)
			})
			attachment := must(call.result(f))(f)
			f.waitUntil("an attachment is ready", func() bool { return attachment.Ready(f.ctx) == nil })
			return attachment
		}

		lasting := attach(driver.Route{}, f.driverQueue())
		closeLasting := sync.OnceValue(lasting.Close)
		f.t.Cleanup(func() { _ = closeLasting() })

		for range 20 { // more than a pool is likely to have connections
			f.noError(attach(driver.Route{}, f.driverQueue()).Close())
		}
		f.noError(attach(toOutbox).Close()) // like a Run that only relays, and so has no queues

		err := lasting.Ready(f.ctx)
		f.assert(err == nil, "an attachment is not ready after others were closed: %v", err)
		f.equal("a renewal while one Run is attached", must(f.store.Renew(f.ctx, claim))(f), true)

		f.noError(closeLasting())
		f.equal("a renewal while no Run is attached", must(f.store.Renew(f.ctx, claim))(f), true)
	},
}
