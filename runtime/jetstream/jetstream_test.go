package jetstream_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

var (
	ok        = storetest.OK
	wantError = storetest.WantError
)

var stores = map[string]func(*testing.T) storetest.DB{
	"sqlite": func(t *testing.T) storetest.DB {
		return storetest.Adapter[*sqlite.DB]{Open: sqlite.Open}.MustOpen(t, filepath.Join(t.TempDir(), "test.db"))
	},
	"postgres": func(t *testing.T) storetest.DB {
		dsn := testserver.Postgres(t) + "&pool_max_conns=6"
		return storetest.Adapter[*postgres.DB]{Open: postgres.Open}.MustOpen(t, dsn)
	},
	"mysql": func(t *testing.T) storetest.DB {
		return storetest.Adapter[*mysql.DB]{Open: mysql.Open}.MustOpen(t, testserver.MySQL(t))
	},
}

// open returns a broker, the prefix of its queues' names, and a plain client of the same server.
func open(t *testing.T) (*jetstream.Broker, string, js.JetStream) {
	url, prefix := testserver.NATS(t)
	addPrefix := jetstream.WithQueueNames(func(queue string) string { return prefix + queue })
	broker, err := jetstream.Open(t.Context(), url, addPrefix)
	ok(t, err)
	t.Cleanup(func() { ok(t, broker.Close()) })
	conn, err := nats.Connect(url)
	ok(t, err)
	t.Cleanup(conn.Close)
	client, err := js.New(conn)
	ok(t, err)
	return broker, prefix, client
}

func TestConformance(t *testing.T) {
	testserver.Need(t, "NATS")
	for name, openStore := range stores {
		t.Run(name, func(t *testing.T) {
			drivertest.Run(t, func(t *testing.T) drivertest.Pair {
				broker, _, _ := open(t)
				db := openStore(t)
				return drivertest.Pair{Broker: broker, Store: db, SQL: db.Pool()}
			})
		})
	}
}

func TestPlainClientAndDeletedStream(t *testing.T) {
	broker, prefix, client := open(t)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	deliveries := make(chan runtime.Delivery, 2)
	done := make(chan error)
	cfg := runtime.Config{Broker: broker, Store: stores["sqlite"](t)}
	go func() {
		done <- runtime.Run(ctx, cfg, payments.NewPaymentsConsumer(storetest.Handler(
			func(_ context.Context, _ runtime.Tx, _ payments.ChargeRequested, d runtime.Delivery) error {
				deliveries <- d
				return nil
			})))
	}()
	defer func() {
		stop()
		ok(t, <-done)
	}()

	ids := map[string]bool{}
	for _, order := range []string{"9007199254740992", "9007199254740993"} {
		stream := "qgen-" + prefix + "payments"
		storetest.Eventually(t, "the consumer exists", func() bool {
			_, err := client.Consumer(ctx, stream, "qgen")
			return err == nil
		})
		ok(t, client.Conn().Publish("qgen."+prefix+"payments", []byte(`{"amount": 1, "order_id": `+order+`}`)))
		select {
		case d := <-deliveries:
			if d.Key != "payments:"+order || ids[d.ID] {
				t.Errorf("got %+v", d)
			}
			ids[d.ID] = true
		case <-ctx.Done():
			t.Fatal("nothing arrived")
		}
		storetest.Eventually(t, "it is acked", func() bool {
			s, err := client.Stream(ctx, stream)
			return err == nil && s.CachedInfo().State.Msgs == 0
		})
		ok(t, client.DeleteStream(ctx, stream))
	}
}

func TestWrongSettingsAreRefusedAndLeftAlone(t *testing.T) {
	ctx := t.Context()
	broker, prefix, client := open(t)
	want := func(name string) driver.Consumer {
		return driver.Consumer{Queue: driver.Queue{Name: name, Retention: 2 * time.Hour}, Lease: time.Minute}
	}
	create := func(name string, config js.StreamConfig) js.Stream {
		config.Name = "qgen-" + prefix + name
		config.Subjects = []string{"qgen." + prefix + name}
		stream, err := client.CreateStream(ctx, config)
		ok(t, err)
		return stream
	}

	stream := create("a", js.StreamConfig{MaxAge: time.Hour, MaxMsgs: 10})
	_, err := broker.Subscribe(ctx, want("a"))
	for _, text := range []string{"work queue", "max age (1h0m0s)", "discard old messages"} {
		wantError(t, err, text)
	}
	wantError(t, broker.Send(ctx, want("a").Queue, []driver.Outgoing{{}}), "does not change it")
	if info, err := stream.Info(ctx); err != nil || info.Config.MaxAge != time.Hour {
		t.Errorf("got %+v, %v", info, err)
	}

	workQueue := create("b", js.StreamConfig{Retention: js.WorkQueuePolicy})
	consumer, err := workQueue.CreateConsumer(ctx, js.ConsumerConfig{Durable: "qgen", MaxDeliver: 3})
	ok(t, err)
	_, err = broker.Subscribe(ctx, want("b"))
	for _, text := range []string{"max deliver (3)", "max ack pending (1000)", "ack wait (30s)"} {
		wantError(t, err, text)
	}
	if info, err := consumer.Info(ctx); err != nil || info.Config.MaxDeliver != 3 {
		t.Errorf("got %+v, %v", info, err)
	}
	wantError(t, broker.Send(ctx, want("b").Queue, []driver.Outgoing{{Delay: time.Second}}), "runtime.Delay(1s)")
}

func TestAWrongPasswordAndAnOutageOfTheServer(t *testing.T) {
	server := testserver.StartNATS(t)
	_, err := jetstream.Open(t.Context(), strings.Replace(server.DSN, "open-", "wrong-", 1))
	wantError(t, err, "Authorization Violation")
	if strings.Contains(err.Error(), "sesame") {
		t.Errorf("the error shows the password: %v", err)
	}
	broker, err := jetstream.Open(t.Context(), server.DSN)
	ok(t, err)
	defer func() { ok(t, broker.Close()) }()
	storetest.Outage(t, broker, stores["sqlite"](t), server.Crash, func() { server.Start() })
}

func TestOutageOfTheStoreAlone(t *testing.T) {
	broker, _, _ := open(t)
	server := testserver.StartPostgres(t)
	db := storetest.Adapter[*postgres.DB]{Open: postgres.Open}.MustOpen(t, server.DSN)
	storetest.Outage(t, broker, db, server.Crash, func() { server.Start() })
}
