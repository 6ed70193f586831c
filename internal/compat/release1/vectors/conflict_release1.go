//go:build release1

package main

import "github.com/qgen-go/qgen/runtime/wire"

// conflicts compares fingerprints as the release's runtime does.
func conflicts[T any](_ *wire.Message[T], _ *wire.Queue, _ []byte, own, stored string) bool {
	return wire.Conflict(own, stored)
}
