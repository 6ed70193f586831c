package jetstream_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func TestDelayedMessagesOutlastFullStorage(t *testing.T) {
	t.Parallel()
	url := startServer(t, "jetstream { store_dir: data, max_file_store: 1000000 }").url("")
	client := clientAt(t, url)
	needVersion12(t, client)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	broker := openAt(t, url)
	subs := []driver.Subscription{
		subscribe(t, broker, orders, time.Hour), subscribe(t, openAt(t, url), orders, time.Hour),
	}
	_, err := client.CreateStream(ctx, js.StreamConfig{Name: "filler"})
	ok(t, err)

	const delay = 5 * time.Second // The storage must be full by then.
	trace := map[string]string{"traceparent": "x"}
	ok(t, broker.Send(ctx, orders, []driver.Outgoing{
		{Body: []byte("a"), Delay: delay, Header: trace}, {Body: []byte("b"), Delay: delay, Header: trace},
		{Body: []byte("not due"), Delay: time.Hour},
	}))
	_, err = client.PublishMsg(ctx, &nats.Msg{ // The first release sends this, without a time in its subject.
		Subject: "qgen.orders.later.OLD", Data: []byte("c"), Header: nats.Header{"traceparent": {"x"}},
	}, js.WithScheduleAt(time.Now().Add(delay)), js.WithScheduleTarget("qgen.orders"))
	ok(t, err)
	for err == nil {
		_, err = client.Publish(ctx, "filler", make([]byte, 600_000))
	}
	wantError(t, err, "resources")

	_, err = subs[0].Fetch(ctx, 10)
	wantKind(t, err, driver.ErrUnavailable, "delayed messages in the stream qgen-orders are overdue")
	ok(t, client.DeleteStream(ctx, "filler"))

	// Two processes repair it at once, and each message still comes once.
	arrived := make(chan *driver.Message, 10)
	for _, sub := range subs {
		go func() {
			for ctx.Err() == nil {
				msgs, _ := sub.Fetch(ctx, 10) // If errors last, nothing arrives, and the test fails below.
				for _, m := range msgs {
					arrived <- m
				}
			}
		}()
	}
	got := map[string]string{}
	for range 3 {
		select {
		case m := <-arrived:
			got[string(m.Body)] = fmt.Sprint(m.Attempt, m.Header)
		case <-ctx.Done():
			t.Fatalf("only these came: %v", got)
		}
	}
	want := fmt.Sprint(1, trace)
	storetest.Equal(t, got, map[string]string{"a": want, "b": want, "c": want})
	storetest.Eventually(t, "the stream holds those three, and the one that is not due", func() bool {
		return streamInfo(t, client, "qgen-orders").State.Msgs == 4
	})
}
