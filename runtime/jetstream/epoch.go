package jetstream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

// An epoch is a period in which each sequence number means one message. An ack names only the sequence number, so an
// ack from an earlier epoch could remove a new message that nobody has seen.
type epoch struct {
	created    int64  // A stream that is deleted and recreated counts from 1 again.
	reconnects uint64 // A server that has crashed can forget its latest sequence numbers.
}

var errEpochEnded = errors.New("the connection was lost, or the stream was recreated, while messages were settled")

// epoch returns the present epoch.
func (s *subscription) epoch() epoch {
	return epoch{created: s.stream.Load().created, reconnects: s.conn.reconnects()}
}

// dropStale returns the settlements that can be sent in the epoch now. It keeps one from an earlier epoch only if the
// server confirms that its sequence number still means its message. A message whose settlement is dropped, and that
// still exists, is delivered again when its lease ends.
func (s *subscription) dropStale(ctx context.Context, all []driver.Settlement, now epoch) ([]driver.Settlement, error) {
	verifier := receiptVerifier{api: s.api, streamName: s.stream.Load().name}
	var kept []driver.Settlement
	for _, each := range all {
		if r := receiptOf(each.Message); r.epoch == now || verifier.isValid(ctx, r) {
			kept = append(kept, each)
		}
	}

	// Only a lost connection or a cancelled context is an error. The runtime then calls Settle again.
	if errors.Is(verifier.err, errNotConnected) || verifier.err != nil && ctx.Err() != nil {
		return nil, verifier.err
	}
	if err := s.conn.checkConnected(); err != nil {
		return nil, err
	}
	if s.epoch() != now {
		return nil, errEpochEnded
	}
	return kept, nil
}

// A receiptVerifier asks the server whether the receipts of an earlier epoch still mean their messages.
type receiptVerifier struct {
	api        api
	streamName string
	stream     jetstream.Stream // nil until the first receipt is verified
	err        error            // After one request has failed, no more are made, as each would fail as slowly.
}

// isValid reports whether the server has confirmed that r's sequence number still holds r's message.
func (v *receiptVerifier) isValid(ctx context.Context, r *receipt) bool {
	if v.err == nil && v.stream == nil {
		v.stream, v.err = v.api.findStream(ctx, v.streamName)
	}
	if v.err != nil {
		return false
	}

	stored, err := v.api.message(ctx, v.stream, r.seq)
	if err != nil {
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			v.err = err
		}
		return false
	}
	return stored.Time.Equal(r.stored)
}
