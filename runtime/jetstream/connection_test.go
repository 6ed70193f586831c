package jetstream_test

import (
	"context"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

// A slowLink is a server with two brokers, one of which reaches it through a proxy that can slow it down.
type slowLink struct {
	proxy   *testserver.Proxy
	proxied *jetstream.Broker
	direct  *jetstream.Broker
	client  js.JetStream
}

func newSlowLink(t *testing.T) slowLink {
	t.Parallel()
	server := testserver.StartNATS(t)
	proxy := server.Proxy()
	return slowLink{
		proxy:   proxy,
		proxied: openAt(t, proxy.DSN),
		direct:  openAt(t, server.DSN),
		client:  clientAt(t, server.DSN),
	}
}

// drainAtFirstAttempt acks n messages, each of which must come once, at attempt 1.
func drainAtFirstAttempt(t *testing.T, sub driver.Subscription, n int) {
	t.Helper()
	seen := map[string]bool{}
	for len(seen) < n {
		msgs := fetch(t, sub, driver.MaxBulkCount)
		for _, m := range msgs {
			if m.Attempt != 1 || seen[m.ID] {
				t.Fatalf("after %d messages, one came at attempt %d; seen before: %v",
					len(seen), m.Attempt, seen[m.ID])
			}
			seen[m.ID] = true
		}
		settleAll(t, sub, driver.Ack, msgs)
	}
}

func (l slowLink) consumer(t *testing.T) *js.ConsumerInfo {
	consumer, err := l.client.Consumer(t.Context(), "qgen-orders", "qgen")
	ok(t, err)
	return consumer.CachedInfo()
}

// stallAPull stalls the link for d, while the server answers a pull with a message. It calls then during the stall,
// and returns the result of Fetch.
func (l slowLink) stallAPull(
	ctx context.Context, t *testing.T, sub driver.Subscription, d time.Duration, then func(),
) ([]*driver.Message, error) {
	var msgs []*driver.Message
	done := make(chan error)
	go func() {
		var err error
		msgs, err = sub.Fetch(ctx, driver.MaxBulkCount)
		done <- err
	}()
	storetest.Eventually(t, "a pull waits", func() bool { return l.consumer(t).NumWaiting > 0 })
	l.proxy.Stall(d)
	sendSized(t, l.direct, 1, 10)
	then()
	err := <-done
	return msgs, err
}

func TestASlowLinkCostsNoAttempt(t *testing.T) {
	l := newSlowLink(t)
	sendSized(t, l.direct, 100, 100_000)
	l.proxy.Limit(1_000_000)
	const lease = 6 * time.Second // All the messages together take longer than this to arrive.
	drainAtFirstAttempt(t, subscribe(t, l.proxied, orders, lease), 100)
	storetest.Equal(t, l.consumer(t).Delivered.Consumer, uint64(100))
}

func TestLargeMessagesAfterSmallOnesCostNoAttempt(t *testing.T) {
	l := newSlowLink(t)
	sub := subscribe(t, l.proxied, orders, 4*time.Second)
	sendSized(t, l.direct, 200, 10)
	drainAtFirstAttempt(t, sub, 200)
	sendSized(t, l.direct, 25, 100_000)
	l.proxy.Limit(1_000_000)
	drainAtFirstAttempt(t, sub, 25)
}

func TestAStallCostsNoAttempt(t *testing.T) {
	for _, lease := range []time.Duration{2 * time.Second, 8 * time.Second} {
		t.Run("with a lease of "+lease.String(), func(t *testing.T) {
			l := newSlowLink(t)
			sub := subscribe(t, l.proxied, orders, lease)
			held, err := l.stallAPull(t.Context(), t, sub, 3500*time.Millisecond, func() {})
			ok(t, err)
			storetest.Equal(t, held[0].Attempt, 1)
			sendSized(t, l.direct, 1, 10)
			// The first message must not come again, although its lease may have expired on the way.
			drainAtFirstAttempt(t, sub, 1)
		})
	}
}

func TestAMessageThatComesAfterItsFetchHasEndedIsKept(t *testing.T) {
	for name, closed := range map[string]bool{"for the next fetch": false, "until the subscription is closed": true} {
		t.Run(name, func(t *testing.T) {
			l := newSlowLink(t)
			sub := subscribe(t, l.proxied, orders, time.Hour)
			ctx, cancel := context.WithCancel(t.Context())
			msgs, err := l.stallAPull(ctx, t, sub, 3500*time.Millisecond, cancel)
			if err == nil { // On a slow machine, the stall can end first.
				settleAll(t, sub, driver.HandBack, msgs)
			}
			if closed {
				ok(t, sub.Close())
				sub = subscribe(t, l.direct, orders, time.Hour)
			}
			drainAtFirstAttempt(t, sub, 1)
		})
	}
}

func TestMessagesThatHaveArrivedKeepTheirLeasesUntilTheyAreFetched(t *testing.T) {
	l := newSlowLink(t)
	const lease = 3 * time.Second
	sub := subscribe(t, l.proxied, orders, lease)
	sendSized(t, l.direct, 10, 10_000)
	l.proxy.Limit(70_000) // The first fetch returns while the rest of its pull is on the way.
	first := fetch(t, sub, 10)
	settleAll(t, sub, driver.Ack, first)

	ctx, cancel := context.WithTimeout(t.Context(), lease+time.Second)
	defer cancel()
	if msgs, err := subscribe(t, l.direct, orders, lease).Fetch(ctx, 10); err == nil {
		t.Fatalf("another process got %d messages, the first at attempt %d", len(msgs), msgs[0].Attempt)
	}
	drainAtFirstAttempt(t, sub, 10-len(first))
}

func TestASendOverASlowLinkIsConfirmed(t *testing.T) {
	l := newSlowLink(t)
	l.proxy.Limit(100_000)
	sendSized(t, l.proxied, 1, 650_000)
	storetest.Equal(t, streamInfo(t, l.client, "qgen-orders").State.Msgs, uint64(1))
}

func TestAHandBackOverASlowLinkCostsNoAttempt(t *testing.T) {
	l := newSlowLink(t)
	const n = 60
	sub := subscribe(t, l.proxied, orders, 5*time.Second)
	sendSized(t, l.direct, n, 100_000)
	var held []*driver.Message
	for len(held) < n {
		held = append(held, fetch(t, sub, n)...)
		ok(t, sub.Extend(t.Context(), held))
	}
	l.proxy.Limit(1_000_000) // The copies take longer than the lease.
	done := make(chan struct{})
	go func() {
		defer close(done)
		settleAll(t, sub, driver.HandBack, held)
	}()
	defer func() { <-done }()
	drainAtFirstAttempt(t, subscribe(t, l.direct, orders, 5*time.Second), n)
}

func TestASilentLinkIsAnOutage(t *testing.T) {
	l := newSlowLink(t)
	sendSized(t, l.proxied, 1, 10)
	l.proxy.Stall(time.Hour)
	wantKind(t, l.proxied.Send(t.Context(), orders, []driver.Outgoing{{}}), driver.ErrUnavailable, "gone silent")
}
