package queue

import "github.com/qgen-go/qgen/runtime/driver"

// SearchFrom returns the due_at from which a subscription of this package searches.
func SearchFrom(sub driver.Subscription) int64 { return sub.(*subscription).searchFrom() }
