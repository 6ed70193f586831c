package driver

import "context"

// An Attacher is a [Store] that needs to know when a process starts and stops consuming, for example to reserve a
// connection for renewing leases.
type Attacher interface {
	// Attach is called once by each runtime.Run, with the queues that it consumes and the route to their
	// broker. If Attach returns an error, Run does not start.
	Attach(ctx context.Context, r Route, queues []Queue) (Attachment, error)
}

// An Attachment holds the resources that a store has reserved for one call of runtime.Run.
type Attachment interface {
	// Ready must return an error while the store would be unable to renew a lease, for example because the
	// server refuses it a connection. The runtime calls Ready around each fetch, and starts no work until it
	// succeeds.
	Ready(ctx context.Context) error

	// Close must free the resources that Attach and Ready acquired.
	Close() error
}
