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

// The errors that a binding throws have only a text, so this file reads their kind from that text.

// markSendError marks an error of a queue binding with its kind. One that it does not know counts as an outage.
func markSendError(err error) error {
	kind := cflimits.KindOfCode(trailingCode(err.Error()))
	if kind == nil && strings.Contains(err.Error(), "Payload Too Large") {
		kind = driver.ErrRejected
	}
	return driver.Mark(err, cmp.Or(kind, driver.ErrUnavailable))
}

// trailingCode returns the code that Cloudflare puts at the end of an error, as in "Queue is overloaded (10250)".
// It returns 0 if there is none.
func trailingCode(text string) int {
	text = strings.TrimRight(text, ")]. ")
	beforeDigits := strings.TrimRight(text, "0123456789")
	code, _ := strconv.Atoi(text[len(beforeDigits):])
	return code
}

// storeOutages are parts of the errors of D1 and of Durable Objects that no statement has caused.
// The errors for a query that takes too much time or memory are left out, because its message has to fail.
var storeOutages = []string{
	"Network connection lost",
	"reset because its code was updated",
	"Internal error in",
	"Internal error while starting",
	"transient issue",
	"is overloaded",
	"client disconnected",
	"Exceeded maximum DB size",
	"Too many API requests by single",
	"Too many subrequests",
}

// markStoreError marks an error of D1 or of a Durable Object with its kind. One that it does not know stays
// unmarked, because a handler's statement may have caused it.
func markStoreError(err error) error {
	contains := func(part string) bool { return strings.Contains(err.Error(), part) }
	// An error of SQLite can quote the application's own text, which must not pass for an outage.
	isOutage := !contains("SQLITE_") && slices.ContainsFunc(storeOutages, contains)
	switch {
	case contains("no such table: qgen_"):
		return driver.Mark(err, driver.ErrMisconfigured)
	case contains("SQLITE_TOOBIG"):
		return driver.Mark(err, driver.ErrRejected)
	case contains("SQLITE_FULL"), isOutage:
		return driver.Mark(err, driver.ErrUnavailable)
	}
	return err
}
