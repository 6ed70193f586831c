package driver

import (
	"context"
	"time"
)

// Two services that consume one queue split its messages. The interfaces in this file let the runtime notice that.
// A service's name is the same in all its replicas, and is text of at most [MaxServiceBytes].

const (
	// MaxServiceBytes is the longest name of a service.
	MaxServiceBytes = 400
	// AnnounceEvery is how often a process says that it is still consuming a queue.
	AnnounceEvery = time.Minute
)

// A ServiceLog is a [Store], or a [Broker], that records which services consume each queue. The route says which
// broker carries the queue. Its scope does not keep the records apart, unless that broker has no id.
type ServiceLog interface {
	// RecordServices must note that the services, which are listed by the name of a queue, are consuming that queue
	// now. For the same queues, it returns those that have been noted within the last few [AnnounceEvery], by any
	// process. A process passes all its queues at once, so it should not make a request for each.
	RecordServices(ctx context.Context, r Route, services map[string][]string) (map[string][]string, error)

	// ForgetService must remove the notes of a service for the queues with the given names.
	ForgetService(ctx context.Context, r Route, queues []string, service string) error
}

// A ServiceWatcher is a [Broker] through which the consumers of a queue can hear from each other.
type ServiceWatcher interface {
	// WatchServices must announce that service consumes q, until ctx ends. It must call heard with the name of each
	// other service that does so: soon after both are running, and then about once in [AnnounceEvery].
	// The runtime guarantees that heard does not block.
	//
	// It returns nil when ctx ends. After an error, the runtime consumes the queue without it.
	WatchServices(ctx context.Context, q Queue, service string, heard func(other string)) error
}
