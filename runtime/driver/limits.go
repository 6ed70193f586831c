package driver

import (
	"context"
	"time"
)

// Limits is the part of a [Store] that enforces max_concurrency and rate_limit across all processes that share the
// store.
//
// A slot is the right to have one handler running, under max_concurrency. A turn is the right to start one handler
// at a given time, under rate_limit.
type Limits interface {
	// TakeSlot reports whether one of the queue's slots was free. If so, that slot is now leased to s.Token.
	TakeSlot(ctx context.Context, s Slot) (bool, error)

	// KeepSlot reports whether s.Token still holds its slot. If it does, the lease now ends s.Lease from now. A
	// lease of zero frees the slot.
	KeepSlot(ctx context.Context, s Slot) (bool, error)

	// TakeTurn returns the time until the queue's next turn. Turns must be an interval apart.
	//
	// If the wait is short, the store reserves the turn and returns true, and the caller starts its handler after
	// the wait. Otherwise the store reserves nothing, and the caller must ask again.
	TakeTurn(ctx context.Context, scope, queue string, interval time.Duration) (
		wait time.Duration, taken bool, err error)
}

// A Slot is the right to run one handler of a queue that has a max_concurrency.
type Slot struct {
	Scope, Queue string
	// Of is how many slots the queue has, which is its max_concurrency.
	Of int
	// Token is a random text that identifies the holder.
	Token string
	// Lease is how long the holder keeps the slot unless it calls KeepSlot.
	Lease time.Duration
}
