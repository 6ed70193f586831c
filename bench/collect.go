package main

import (
	"context"
	"iter"
)

// batchesOf yields the items of a channel in batches of up to size, until ctx ends. It waits only for the first item
// of a batch.
func batchesOf[T any](ctx context.Context, items <-chan T, size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for {
			select {
			case first := <-items:
				if !yield(appendWaiting([]T{first}, items, size)) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// appendWaiting adds the items that wait in a channel to a batch, until that has the given size.
func appendWaiting[T any](batch []T, items <-chan T, size int) []T {
	for len(batch) < size {
		select {
		case item := <-items:
			batch = append(batch, item)
		default:
			return batch
		}
	}
	return batch
}
