package jetstream_test

import (
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

// ordersStream returns the smallest configuration that an operator can write for the queue orders.
func ordersStream(prefix string) js.StreamConfig {
	return js.StreamConfig{
		Name: "qgen-" + prefix + "orders", Subjects: []string{"qgen." + prefix + "orders"},
		Retention: js.WorkQueuePolicy, Discard: js.DiscardNew,
	}
}

func TestAStreamWithAnUnsafeSettingOfNewerServersIsRefused(t *testing.T) {
	transform := func(source string) func(*js.StreamConfig) {
		return func(c *js.StreamConfig) {
			c.SubjectTransform = &js.SubjectTransformConfig{Source: source, Destination: "elsewhere.>"}
		}
	}
	for name, tc := range map[string]struct {
		edit func(*js.StreamConfig)
		text string
	}{
		"async": {func(c *js.StreamConfig) { c.PersistMode = js.AsyncPersistMode }, "confirms a message before"},
		"counters": {func(c *js.StreamConfig) {
			c.AllowMsgCounter = true
			c.Retention = js.LimitsPolicy
			c.Discard = js.DiscardOld
		}, "not counters"},
		"a transform of all":    {transform(">"), "subject transform"},
		"a transform of queues": {transform("qgen.>"), "subject transform"},
	} {
		t.Run(name, func(t *testing.T) {
			broker, prefix, client := open(t)
			needVersion12(t, client)
			config := ordersStream(prefix)
			tc.edit(&config)
			_, err := client.CreateStream(t.Context(), config)
			ok(t, err)
			_, err = broker.Subscribe(t.Context(), driver.Consumer{Queue: orders, Lease: time.Hour})
			wantKind(t, err, driver.ErrMisconfigured, tc.text)
			for _, id := range []string{"", "relayed"} {
				err := broker.Send(t.Context(), orders, []driver.Outgoing{{ID: id}})
				wantKind(t, err, driver.ErrMisconfigured, tc.text)
			}
		})
	}
}

func TestAStreamThatDiffersOnlyInATransformOfOtherSubjectsIsUsed(t *testing.T) {
	broker, prefix, client := open(t)
	needVersion12(t, client)
	config := ordersStream(prefix)
	config.SubjectTransform = &js.SubjectTransformConfig{Source: prefix + "legacy", Destination: config.Subjects[0]}
	config.Subjects = append(config.Subjects, prefix+"legacy")
	_, err := client.CreateStream(t.Context(), config)
	ok(t, err)
	sendSized(t, broker, 1, 10)
	drainAtFirstAttempt(t, subscribe(t, broker, orders, time.Hour), 1)
}

func TestASealedStreamIsRefused(t *testing.T) {
	broker, prefix, client := open(t)
	sendSized(t, broker, 1, 10)
	editStream(t, client, "qgen-"+prefix+"orders", func(c *js.StreamConfig) { c.Sealed = true })
	_, err := broker.Subscribe(t.Context(), driver.Consumer{Queue: orders, Lease: time.Hour})
	wantKind(t, err, driver.ErrMisconfigured, "sealed")
}

func TestAConsumersLimitsOnPullsAreKept(t *testing.T) {
	broker, prefix, client := open(t)
	stream, err := client.CreateStream(t.Context(), ordersStream(prefix))
	ok(t, err)
	_, err = stream.CreateConsumer(t.Context(), js.ConsumerConfig{
		Durable: "qgen", AckWait: time.Hour, MaxAckPending: -1,
		MaxRequestExpires: 100 * time.Millisecond, MaxRequestMaxBytes: 1000,
	})
	ok(t, err)
	sendSized(t, broker, 5, 2000)
	drainAtFirstAttempt(t, subscribe(t, broker, orders, time.Hour), 5)
}

var (
	ordersForAnHour = driver.Queue{Name: "orders", Retention: time.Hour}
	ordersForADay   = driver.Queue{Name: "orders", Retention: 24 * time.Hour}
)

func TestARaisedRetentionHoldsUpNoRelayedMessage(t *testing.T) {
	broker, prefix, client := open(t)
	ctx := t.Context()
	direct := []driver.Outgoing{{}}
	sub := subscribe(t, broker, ordersForAnHour, time.Hour)
	ok(t, broker.Send(ctx, ordersForADay, []driver.Outgoing{{ID: "row"}}))
	storetest.Equal(t, fetch(t, sub, 1)[0].ID, "row")

	// A program with the old retention still works, and one with the new is told what to do first.
	ok(t, broker.Send(ctx, ordersForAnHour, direct))
	wantKind(t, broker.Send(ctx, ordersForADay, direct), driver.ErrMisconfigured, "max age (1h0m0s)")
	_, err := broker.Subscribe(ctx, driver.Consumer{Queue: ordersForADay, Lease: time.Hour})
	wantKind(t, err, driver.ErrMisconfigured, "max age (1h0m0s)")

	editStream(t, client, "qgen-"+prefix+"orders", func(c *js.StreamConfig) { c.MaxAge = ordersForADay.Retention })
	ok(t, broker.Send(ctx, ordersForADay, direct))
	ok(t, broker.Send(ctx, ordersForAnHour, direct))
	subscribe(t, broker, ordersForADay, time.Hour)
}

func TestAnOldRowCreatesNoStreamThatANewerProgramRefuses(t *testing.T) {
	broker, _, _ := open(t)
	ok(t, broker.Send(t.Context(), ordersForAnHour, []driver.Outgoing{{ID: "row"}}))
	ok(t, broker.Send(t.Context(), ordersForADay, []driver.Outgoing{{}}))
	drainAtFirstAttempt(t, subscribe(t, broker, ordersForADay, time.Hour), 2)
}
