package jetstream_test

import (
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The runtime fetches nothing while Settle fails, so Settle must not wait for something that needs a fetch.
func TestSettleEndsWhenTheConsumerHasForgottenTheDelivery(t *testing.T) {
	for name, tc := range map[string]struct{ recreated, monitored bool }{
		"recreated":                       {recreated: true},
		"deleted":                         {},
		"deleted while a monitor listens": {monitored: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, prefix, client := open(t)
			ctx := t.Context()
			stream := "qgen-" + prefix + "orders"
			consumer := driver.Consumer{Queue: orders, Lease: time.Hour}
			sub, err := broker.Subscribe(ctx, consumer)
			ok(t, err)
			ok(t, broker.Send(ctx, orders, []driver.Outgoing{{Body: []byte("m")}}))
			msgs, err := sub.Fetch(ctx, 1)
			ok(t, err)

			if tc.monitored { // With a listener on the subject, the server no longer reports that nobody will answer.
				_, err = client.Conn().SubscribeSync("$JS.ACK." + stream + ".>")
				ok(t, err)
			}
			ok(t, client.DeleteConsumer(ctx, stream, "qgen"))
			if tc.recreated {
				_, err = broker.Subscribe(ctx, consumer)
				ok(t, err)
			}
			ok(t, sub.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Ack}}))
		})
	}
}
