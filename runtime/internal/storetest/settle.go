package storetest

import (
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// SettleOfSeveralFetches checks that one call of Settle for the messages of several fetches changes exactly the rows
// that it names and whose receipts are current.
func SettleOfSeveralFetches(t *testing.T, db DB) {
	ctx := t.Context()
	queue := driver.Queue{Name: "q"}
	sub, err := db.Subscribe(ctx, driver.Consumer{Queue: queue, Lease: time.Hour})
	OK(t, err)
	for _, body := range "abcdefgh" {
		OK(t, db.Send(ctx, queue, []driver.Outgoing{{Body: []byte{byte(body)}}}))
	}
	fetch := func(count int) []*driver.Message {
		msgs, err := sub.(driver.Poller).Poll(ctx, count)
		OK(t, err)
		Equal(t, len(msgs), count)
		return msgs
	}
	wantLeft := func(want ...string) {
		t.Helper()
		var left []string
		OK(t, db.Pool().SelectContext(ctx, &left, "SELECT body FROM qgen_messages ORDER BY seq"))
		Equal(t, left, want)
	}

	stale := fetch(4)
	db.Pool().MustExecContext(ctx, "UPDATE qgen_messages SET due_at = 1")
	first, second := fetch(5), fetch(3)

	// The message a is named only with its old receipt, b with both, and d, e and g not at all.
	OK(t, sub.Settle(ctx, Acks(slices.Concat(stale[:2], first[1:3], second[:1], second[2:]))))
	wantLeft("a", "d", "e", "g")
	OK(t, sub.Settle(ctx, Acks(stale)))
	wantLeft("a", "d", "e", "g")
	OK(t, sub.Settle(ctx, Acks([]*driver.Message{first[4], first[0]})))
	wantLeft("d", "g")
}
