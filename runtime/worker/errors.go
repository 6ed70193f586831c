//go:build js && wasm

package worker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A binding throws errors that have only a text, so their kind is read from that.

// markSendError marks an error of a queue binding. Cloudflare puts its code at the end of the text.
func markSendError(err error) error {
	text := strings.TrimRight(err.Error(), ")]. ")
	code, _ := strconv.Atoi(text[len(strings.TrimRight(text, "0123456789")):]) // 0 if there is none
	kind := cflimits.KindOfCode(code)
	if kind == nil && strings.Contains(text, "Payload Too Large") {
		kind = driver.ErrRejected
	}
	return driver.Mark(err, cmp.Or(kind, driver.ErrUnavailable))
}

// storeOutages are parts of the errors of D1 and of Durable Objects for which no statement is to blame.
// Those of a query that takes too much time or memory are left out, as its message has to fail.
var storeOutages = []string{
	"Network connection lost", "reset because its code was updated", "Internal error in", "Internal error while starting",
	"transient issue", "is overloaded", "client disconnected", "Exceeded maximum DB size",
	"Too many API requests by single", "Too many subrequests",
}

// markStoreError marks an error of D1 or of a Durable Object. One that it does not know stays unmarked,
// as it may be that of a handler's statement.
func markStoreError(err error) error {
	says := func(part string) bool { return strings.Contains(err.Error(), part) }
	switch {
	case says("no such table: qgen_"):
		return driver.Mark(err, driver.ErrMisconfigured)
	case says("SQLITE_TOOBIG"):
		return driver.Mark(err, driver.ErrRejected)
	case says("SQLITE_FULL"), !says("SQLITE_") && slices.ContainsFunc(storeOutages, says):
		return driver.Mark(err, driver.ErrUnavailable)
	}
	return err
}
