// Package split cuts a list into parts that are limited both in length and in size.
package split

import "iter"

// Within yields consecutive parts of items. Each has at most maxCount items, whose sizes add up to at most
// maxSize. An item that is larger than maxSize is a part by itself.
func Within[T any](items []T, maxCount, maxSize int, sizeOf func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start := 0 // the index at which the current part starts
		size := 0  // of the current part
		for i, item := range items {
			itemSize := sizeOf(item)
			isFull := size+itemSize > maxSize || i-start == maxCount
			if i > start && isFull {
				if !yield(items[start:i]) {
					return
				}
				start = i
				size = 0
			}
			size += itemSize
		}
		if len(items) > 0 {
			yield(items[start:])
		}
	}
}
