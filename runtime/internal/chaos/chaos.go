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
	Producer bool
	// Journal is the file that stands in for a provider. Consumers append to it, a line in one write:
	//
	//	call QUEUE ORDER KEY BEGAN   the provider was called, in a delivery that began at that size of the file
	//	end KEY OUTCOME              a delivery is about to be acked
	//	repair                       a JetStream consumer was made anew
	//
	// A kill can cut a write short, so each starts a line of its own, and ends in " .".
	Journal string
	// Refunds is set for the one consumer of that queue. Where several share a queue, the others hide one that is stuck.
	Refunds bool
	// Naive makes a consumer commit the claim and then do the effect, and fail in no other way.
	Naive bool
}

// Lease is that of each consumer.
const Lease = time.Second

// QueueOf returns the queue to which an order is sent.
func QueueOf(order int64) string {
	switch order % 20 {
	case 4:
		return "emails"
	case 9:
		return "payouts"
	case 0, 2, 12, 17:
		return "charges"
	case 7, 15:
		return "refunds"
	}
	return "grouped"
}

// SendsEmail reports whether an order's transactional handler sends it on to the queue emails.
func SendsEmail(order int64) bool { return order%40 < 2 }

// FailsOnce reports whether an order's first attempt fails: after its write, or before its call.
func FailsOnce(order int64) bool { return order%19 == 0 }

// Doomed reports whether an order must become a dead letter: by a permanent error after its write,
// or on the queue payouts by a provider that takes the call and hangs up.
func Doomed(order int64) bool { return order%997 == 0 && QueueOf(order) != "emails" }
