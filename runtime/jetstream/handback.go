package jetstream

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// wantsCopy is the hand-back policy on JetStream: a message that is handed back without a delay is published again,
// and the original is acked. The server counts each delivery, so with a nak a shutdown would spend attempts, and
// could spend the last. Any other message that is not acked gets a nak, as does one whose copy fails.
//
// Cloudflare's policy, cflimits.Policy, differs because the brokers do:
//   - A copy here keeps the message's id, attempts and timestamp in headers, so a message whose key is its id can be
//     copied too.
//   - The consumer has no limit on deliveries and no dead letter queue, so no copy is needed to keep the server from
//     deleting a message for its deliveries.
//   - A nak can carry a delay on every server, and a copy only on NATS 2.12 or later.
func wantsCopy(s driver.Settlement) bool { return s.Action == driver.HandBack && s.Delay == 0 }

// publishCopies publishes the copies that the policy asks for, and returns the indexes of the settlements whose
// copies are stored. A copy fails if the stream is full, or if its added headers make it too large.
func (s *subscription) publishCopies(ctx context.Context, settlements []driver.Settlement) []int {
	var copies []*nats.Msg
	var indexes []int
	for i, each := range settlements {
		if wantsCopy(each) {
			copies = append(copies, copyOf(each.Message, s.stream.Load().subject))
			indexes = append(indexes, i)
		}
	}

	var stored []int
	for i, err := range s.publisher.publish(ctx, copies) {
		if err == nil {
			stored = append(stored, indexes[i])
		}
	}
	return stored
}

// copyOf returns a message for subject that will be delivered with the same id, attempt and timestamp as m.
func copyOf(m *driver.Message, subject string) *nats.Msg {
	h := natsHeader(m.Header)
	h.Set(headerID, m.ID)
	h.Set(headerAttempts, strconv.Itoa(m.Attempt-1))
	h.Set(headerSent, m.Timestamp.Format(time.RFC3339Nano))
	// The server drops a duplicate of this header, so a repeated Settle stores only one copy.
	h.Set(jetstream.MsgIDHeader, receiptOf(m).reply)
	return &nats.Msg{Subject: subject, Data: m.Body, Header: h}
}

// cutPart splits settlements in two. The part has all that need no copy, and as many others as fit in one batch.
func cutPart(settlements []driver.Settlement) (part, rest []driver.Settlement) {
	bytes := 0
	for _, each := range settlements {
		if wantsCopy(each) {
			size := len(each.Message.Body)
			if bytes > 0 && bytes+size > driver.MaxBatchBytes {
				rest = append(rest, each)
				continue
			}
			bytes += size
		}
		part = append(part, each)
	}
	return part, rest
}
