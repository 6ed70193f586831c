package jetstream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func TestHeadersComeBackUnchanged(t *testing.T) {
	header := map[string]string{
		driver.OrderHeader: "42 7",
		"empty":            "",
		"text":             "\u00a0blå  東京 \U0001F600\u2028",
		"a.b_c-1":          ": a:b, c; d:",
		"long":             strings.Repeat("é", 512),
		"status":           "404", // The server uses these two names, in another case, to end a pull.
		"description":      "No Messages",
		"note":             "Nats-Msg-Id: 1 Nats-Expected-Stream: x Nats-Schedule: y Nats-TTL: 1",
	}
	for name, delay := range map[string]time.Duration{"at once": 0, "delayed": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, _, client := open(t)
			if delay > 0 {
				needVersion12(t, client)
			}
			sub := subscribe(t, broker, orders, time.Hour)
			ok(t, broker.Send(t.Context(), orders, []driver.Outgoing{{ID: "Given-1", Delay: delay, Header: header}}))
			first := fetch(t, sub, 1)
			storetest.Equal(t, first[0].Header, header)

			settleAll(t, sub, driver.HandBack, first)
			copied := fetch(t, sub, 1)[0]
			storetest.Equal(t, copied.Header, header)
			storetest.Equal(t, copied.Attempt, 1)
		})
	}
}
