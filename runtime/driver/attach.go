package driver

import "context"

// An Attacher is a store that wants to know when a process starts and stops consuming.
type Attacher interface {
	// Attach is called once by each Run, with the queues that it consumes and the route to their
	// broker. An error means that the Run cannot start.
	Attach(ctx context.Context, r Route, queues []Queue) (Attachment, error)
}

// An Attachment is what a store holds for one Run.
type Attachment interface {
	// Ready returns an error while the store could not renew a lease, as when the server refuses it
	// a connection. The runtime calls it around each fetch, and starts no work until it succeeds.
	Ready(ctx context.Context) error
	// Close frees what Attach and Ready took.
	Close() error
}
