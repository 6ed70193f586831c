package jetstream_test

import (
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The runtime fetches nothing while Settle fails, so Settle must not wait for what only a fetch brings about.
func TestSettleEndsWhenTheConsumerHasForgottenTheDelivery(t *testing.T) {
	for name, tc := range map[string]struct{ remade, monitored bool }{
		"made anew": {remade: true}, "deleted": {}, "deleted while a monitor listens": {monitored: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, prefix, client := open(t)
			ctx, stream, consumer := t.Context(), "qgen-"+prefix+"orders", driver.Consumer{Queue: orders, Lease: time.Hour}
			sub, err := broker.Subscribe(ctx, consumer)
			ok(t, err)
			ok(t, broker.Send(ctx, orders, []driver.Outgoing{{Body: []byte("m")}}))
			msgs, err := sub.Fetch(ctx, 1)
			ok(t, err)

			if tc.monitored { // the server then no longer says that nobody will answer
				_, err = client.Conn().SubscribeSync("$JS.ACK." + stream + ".>")
				ok(t, err)
			}
			ok(t, client.DeleteConsumer(ctx, stream, "qgen"))
			if tc.remade {
				_, err = broker.Subscribe(ctx, consumer)
				ok(t, err)
			}
			ok(t, sub.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Ack}}))
		})
	}
}
