// Package chaos holds the promises of the delivery protocol against real processes that are killed,
// paused and cut off, on servers that crash. Its tests are the run and the checker, and this is
// what they share with the processes.
package chaos

//go:generate go tool qgen generate queues.yaml --handlers none

import (
	"time"

	"github.com/qgen-go/qgen/runtime/internal/acceptance"
)

// A Role is what a process does.
type Role struct {
	acceptance.Setup
	// Seat numbers the role, from 1. A process that replaces another has the same.
	Seat     int
	Producer bool
	// Journal is the file that stands in for a provider. Consumers append to it, a line in one write:
	//
	//	call QUEUE ORDER KEY SIZE   the provider was called, in a delivery that began at that size of the file
	//	end KEY OUTCOME             a delivery is about to be acked
	//	crash QUEUE ORDER           a handler is about to end its process
	//	repair                      a JetStream consumer was recreated
	//	starved SEAT FROM TO        the process got no time to run
	//	begin ORDER SEAT FROM       a delivery on the queue payouts has begun
	//	finish ORDER SEAT FROM TO OUTCOME HANDLED   and how it ended
	//
	// FROM and TO are Unix times in nanoseconds. A kill can cut a write short, so each starts a line of its own, and
	// ends in " .".
	Journal string
	// Log is the file to which consumers append their logs.
	Log string
	// Survivor is set for the consumer that is never killed. It leaves the two fragile queues to the others, since
	// their messages can kill. It alone has the queue refunds: where several share a queue, they hide one that is stuck.
	Survivor bool
	// Naive makes a consumer commit the claim and then do the effect, and fail in no other way.
	Naive bool
}

// A Slice is a producer's task: to send the orders in [From, To).
type Slice struct {
	From, To int64
	// Killers are the orders whose handler ends its process, with the status [ExitKiller].
	Killers []int64
	// The orders below LargeBelow have a body of about [LargeBody] bytes.
	LargeBelow int64
}

const (
	// Lease is that of each consumer.
	Lease = time.Second
	// Stall is the shortest halt of a process or of the database that counts as a fault. A process has about twenty
	// leases to renew, one after another, so a few such halts in a row let one lapse.
	Stall = Lease / 10
	// ExitKiller is the exit status of a process that a message has killed.
	ExitKiller = 86
	// LargeBody is the size of an order that is meant to fill a slow link.
	LargeBody = 100_000
)

// QueueOf returns the queue to which an order is sent.
func QueueOf(order int64) string {
	switch order % 20 {
	case 4:
		return "emails"
	case 9:
		return "payouts"
	case 0:
		return "charges"
	case 7:
		return "refunds"
	case 12, 17:
		return "fragile"
	case 3, 13, 19:
		return "fragile-grouped"
	}
	return "grouped"
}

// SentTwice reports whether a producer sends a duplicate of an order.
func SentTwice(order int64) bool { return order%9 == 0 }

// SendsEmail reports whether an order's transactional handler sends it on to the queue emails.
func SendsEmail(order int64) bool { return order%40 < 2 }

// FailsOnce reports whether an order's first attempt fails: after its write, or before its call.
func FailsOnce(order int64) bool { return order%19 == 0 }

// Doomed reports whether an order must become a dead letter: by a permanent error after its write,
// or on the queue payouts by a provider that takes the call and hangs up.
func Doomed(order int64) bool { return order%997 == 0 && QueueOf(order) != "emails" }
