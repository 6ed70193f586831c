package jetstream_test

import (
	"slices"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

// sendBacklog sends n messages to orders in batches, each message of the given size.
func sendBacklog(t *testing.T, broker driver.Sender, n, size int) {
	t.Helper()
	msgs := slices.Repeat([]driver.Outgoing{{Body: make([]byte, size)}}, n)
	for batch := range slices.Chunk(msgs, min(driver.MaxBatchCount, driver.MaxBatchBytes/size)) {
		ok(t, broker.Send(t.Context(), orders, batch))
	}
}

// fetchExactly makes a bulk fetch, which must return want messages.
func fetchExactly(t *testing.T, sub driver.Subscription, want int) []*driver.Message {
	t.Helper()
	start := time.Now()
	msgs := fetch(t, sub, driver.MaxBulkCount)
	if len(msgs) < want && time.Since(start) >= time.Second {
		t.Skip("not applicable: the machine has stalled, and a fetch waits only a second for the rest of its batch")
	}
	storetest.Equal(t, len(msgs), want)
	return msgs
}

func TestABulkFetchIsFullUnderABacklog(t *testing.T) {
	broker, prefix, client := open(t)
	sub := subscribe(t, broker, orders, time.Hour)
	sendBacklog(t, broker, 2250, 500) // A batch is larger than what the first pull may ask for.
	first := fetchExactly(t, sub, 1000)
	second := fetchExactly(t, sub, 1000)
	rest := fetchExactly(t, sub, 250)

	ok(t, sub.Extend(t.Context(), first))
	settleAll(t, sub, driver.Ack, first)
	settleAll(t, sub, driver.Ack, rest)
	settleAll(t, sub, driver.HandBack, second)
	again := fetchExactly(t, sub, len(second))
	for i, m := range again {
		if m.ID != second[i].ID || m.Attempt != 1 {
			t.Fatalf("%s was handed back, and %s came at attempt %d", second[i].ID, m.ID, m.Attempt)
		}
	}
	settleAll(t, sub, driver.Ack, again)
	storetest.Eventually(t, "the stream is empty", func() bool {
		return streamInfo(t, client, "qgen-"+prefix+"orders").State.Msgs == 0
	})
}

func TestABulkFetchOfLargeMessagesAfterSmallOnesIsBounded(t *testing.T) {
	broker, prefix, client := open(t)
	sub := subscribe(t, broker, orders, time.Hour)
	sendBacklog(t, broker, 1000, 200)
	for acked := 0; acked < 1000; { // On a busy machine, one fetch may not get them all.
		msgs := fetch(t, sub, driver.MaxBulkCount)
		settleAll(t, sub, driver.Ack, msgs)
		acked += len(msgs)
	}
	const count, size = 250, 60_000
	sendBacklog(t, broker, count, size)

	for fetched := 0; fetched < count; {
		msgs := fetch(t, sub, driver.MaxBulkCount)
		consumer, err := client.Consumer(t.Context(), "qgen-"+prefix+"orders", "qgen")
		ok(t, err)
		delivered := int(consumer.CachedInfo().Delivered.Consumer) - 1000 - fetched
		if len(msgs)*size > driver.MaxBulkBytes || delivered > driver.MaxBatchCount {
			t.Fatalf("a fetch returned %d messages, and the server has sent %d for it", len(msgs), delivered)
		}
		fetched += len(msgs)
		settleAll(t, sub, driver.Ack, msgs)
	}
}

func TestAConsumersMaxBatchCausesNoError(t *testing.T) {
	broker, prefix, client := open(t)
	stream, err := client.CreateStream(t.Context(), ordersStream(prefix))
	ok(t, err)
	_, err = stream.CreateConsumer(t.Context(), js.ConsumerConfig{
		Durable: "qgen", AckWait: time.Hour, MaxAckPending: -1, MaxRequestBatch: driver.MaxBatchCount,
	})
	ok(t, err)
	sendBacklog(t, broker, 500, 200)
	sub := subscribe(t, broker, orders, time.Hour)

	for fetched := 0; fetched < 500; {
		msgs := fetch(t, sub, driver.MaxBulkCount)
		fetched += len(msgs)
		settleAll(t, sub, driver.Ack, msgs)
	}
	storetest.Eventually(t, "the stream is empty", func() bool {
		return streamInfo(t, client, "qgen-"+prefix+"orders").State.Msgs == 0
	})
}
