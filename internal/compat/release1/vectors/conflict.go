//go:build !release1

package main

import "github.com/qgen-go/qgen/runtime/wire"

// conflicts compares fingerprints as today's runtime does.
func conflicts[T any](m *wire.Message[T], q *wire.Queue, body []byte, own, stored string) bool {
	return m.CheckConflict(q, body, own, stored) != nil
}
