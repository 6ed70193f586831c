package drivertest_test

import (
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

var attacherFaults = contract{
	"Attach is called once by each runtime.Run": {
		{"attaches only one Run", "attacher/", errBroken.Error(), attachAtMost(1)},
		{"refuses a Run that only relays", "attacher/", errBroken.Error(), func(a *adapter) {
			a.attach = func(c ctx, r driver.Route, queues []driver.Queue) (driver.Attachment, error) {
				if len(queues) == 0 {
					return nil, errBroken
				}
				return a.db.Attach(c, r, queues)
			}
		}},
	},
	"Ready must return an error while the store would be unable to renew a lease": {
		{"is never ready", "attacher/", "until an attachment is ready",
			attachAs(attachment{ready: func() error { return errBroken }, close: func() {}})},
	},
	"Close must free the resources that Attach and Ready acquired.": {
		{"frees nothing", "attacher/", errBroken.Error(), attachAtMost(16)},
		{"frees what another Run needs", "attacher/", "after others were closed", func(a *adapter) {
			var closed atomic.Bool
			a.attach = func(ctx, driver.Route, []driver.Queue) (driver.Attachment, error) {
				closed.Store(false)
				return attachment{close: func() { closed.Store(true) }, ready: func() error {
					if closed.Load() {
						return errBroken
					}
					return nil
				}}, nil
			}
		}},
	},
}

type attachment struct {
	ready func() error
	close func()
}

func (a attachment) Ready(ctx) error { return a.ready() }

func (a attachment) Close() error {
	a.close()
	return nil
}

func attachAs(always attachment) func(*adapter) {
	return func(a *adapter) {
		a.attach = func(ctx, driver.Route, []driver.Queue) (driver.Attachment, error) { return always, nil }
	}
}

// attachAtMost makes Attach fail after n calls, however many attachments have been closed.
func attachAtMost(n int32) func(*adapter) {
	return func(a *adapter) {
		var attached atomic.Int32
		a.attach = func(c ctx, r driver.Route, queues []driver.Queue) (driver.Attachment, error) {
			if attached.Add(1) > n {
				return nil, errBroken
			}
			return a.db.Attach(c, r, queues)
		}
	}
}
