package jetstream_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

func TestAServerThatIsDownIsNotConnected(t *testing.T) {
	t.Parallel()
	server := startServer(t, withJetStream)
	conn := clientAt(t, server.url("")).Conn()
	onOwnConnection, err := jetstream.New(t.Context(), conn)
	ok(t, err)
	want := func(call func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		err := call(ctx)
		wantKind(t, err, driver.ErrUnavailable, "not connected")
		if strings.Contains(err.Error(), "buffer") {
			t.Errorf("the error misleads: %v", err)
		}
	}

	for _, broker := range []*jetstream.Broker{openAt(t, server.url("")), onOwnConnection} {
		storetest.Eventually(t, "a send is confirmed", func() bool {
			return broker.Send(t.Context(), orders, []driver.Outgoing{{}}) == nil
		})
		sub := subscribe(t, broker, orders, time.Hour)
		msgs := fetch(t, sub, 1)
		server.stop()
		storetest.Eventually(t, "the client notices", func() bool { return sub.Extend(t.Context(), msgs) != nil })

		unused := driver.Queue{Name: "unused"}
		want(func(ctx context.Context) error { return sub.Extend(ctx, msgs) })
		want(func(ctx context.Context) error { return broker.Send(ctx, orders, []driver.Outgoing{{}}) })
		want(func(ctx context.Context) error { return broker.Send(ctx, unused, []driver.Outgoing{{}}) })
		want(func(ctx context.Context) error {
			return sub.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Ack}})
		})
		want(func(context.Context) error {
			_, err := sub.Fetch(t.Context(), 1)
			return err
		})
		want(func(ctx context.Context) error {
			_, err := broker.Subscribe(ctx, driver.Consumer{Queue: unused})
			return err
		})
		want(func(ctx context.Context) error {
			_, err := jetstream.Open(ctx, server.url(""))
			return err
		})
		storetest.Eventually(t, "the other client notices", func() bool { return !conn.IsConnected() })
		want(func(ctx context.Context) error {
			_, err := jetstream.New(ctx, conn)
			return err
		})
		server.start()
	}
	conn.Close()
	want(func(ctx context.Context) error { return onOwnConnection.Send(ctx, orders, []driver.Outgoing{{}}) })
}

func TestAnApplicationsConnectionCarriesASendOverAReconnect(t *testing.T) {
	t.Parallel()
	conn := clientAt(t, startServer(t, withJetStream).url("")).Conn()
	broker, err := jetstream.New(t.Context(), conn)
	ok(t, err)
	ok(t, conn.ForceReconnect())
	sendSized(t, broker, 1, 10)
}

func TestAMessageThatCanNeverBeStoredIsRejected(t *testing.T) {
	t.Parallel()
	server := startServer(t, withJetStream+"max_payload: 100000")
	broker := openAt(t, server.url(""))
	client := clientAt(t, server.url(""))
	checker, isChecker := any(broker).(driver.Checker)
	if !isChecker {
		t.Fatal("the broker is not a driver.Checker")
	}
	id := strings.Repeat("A", 26)
	refuses := func(m driver.Outgoing, text string) {
		t.Helper()
		batch := []driver.Outgoing{{ID: id}, m}
		wantKind(t, broker.Send(t.Context(), orders, batch), driver.ErrRejected, text)
		wantKind(t, checker.Check(orders, batch), driver.ErrRejected, text)
	}
	accepts := func(m driver.Outgoing) {
		t.Helper()
		ok(t, broker.Send(t.Context(), orders, []driver.Outgoing{m}))
		ok(t, checker.Check(orders, []driver.Outgoing{m}))
	}
	trace := map[string]string{"traceparent": "x"}
	headers := len("NATS/1.0\r\nQgen-Id: " + id + "\r\ntraceparent: x\r\n\r\n")

	accepts(driver.Outgoing{ID: id, Header: trace, Body: make([]byte, 100_000-headers)})
	tooLarge := driver.Outgoing{ID: id, Header: trace, Body: make([]byte, 100_001-headers)}
	refuses(tooLarge, "max_payload is 100000")
	tooLarge.ID = "" // The outbox will add an id.
	wantKind(t, checker.Check(orders, []driver.Outgoing{tooLarge}), driver.ErrRejected, "max_payload")
	refuses(driver.Outgoing{ID: id, Header: map[string]string{"a: b": "c"}}, `"a: b"`)
	refuses(driver.Outgoing{ID: id, Header: map[string]string{"a": strings.Repeat("b", 70_000)}}, "bytes of headers")

	// The first send after an edit learns of it from the server.
	editStream(t, client, "qgen-orders", func(c *js.StreamConfig) { c.MaxMsgSize = 1000 })
	tooLarge = driver.Outgoing{ID: id, Header: trace, Body: make([]byte, 1001-headers)}
	wantKind(t, broker.Send(t.Context(), orders, []driver.Outgoing{tooLarge}), driver.ErrRejected, "exceeds maximum")
	refuses(tooLarge, "max message size of the stream qgen-orders is 1000")
	accepts(driver.Outgoing{ID: id, Header: trace, Body: make([]byte, 1000-headers)})
	editStream(t, client, "qgen-orders", func(c *js.StreamConfig) { c.MaxMsgSize = -1 })
	accepts(tooLarge)
	// No message of a refused batch was stored.
	storetest.Equal(t, streamInfo(t, client, "qgen-orders").State.Msgs, uint64(3))
}

func TestAHandBackThatIsTooLargeToCopyLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	server := startServer(t, withJetStream+"max_payload: 10000")
	broker := openAt(t, server.url(""))
	sendSized(t, broker, 1, 10)
	sendSized(t, broker, 1, 10_000)
	sub := subscribe(t, broker, orders, time.Hour)
	before := append(fetch(t, sub, 1), fetch(t, sub, 1)...)
	settleAll(t, sub, driver.HandBack, before)

	attempts := map[string]int{}
	for _, m := range append(fetch(t, sub, 1), fetch(t, sub, 1)...) {
		attempts[m.ID] = m.Attempt
	}
	storetest.Equal(t, attempts, map[string]int{before[0].ID: 1, before[1].ID: 2})
	client := clientAt(t, server.url(""))
	storetest.Eventually(t, "each is stored once", func() bool {
		return streamInfo(t, client, "qgen-orders").State.Msgs == 2
	})
}

func TestAHandBackKeepsTheIDAndALargeAttempt(t *testing.T) {
	t.Parallel()
	broker, prefix, client := open(t)
	sub := subscribe(t, broker, orders, time.Hour)
	_, err := client.PublishMsg(t.Context(), &nats.Msg{
		Subject: "qgen." + prefix + "orders", Header: nats.Header{"Qgen-Attempts": {"70000"}},
	})
	ok(t, err)
	before := fetch(t, sub, 1)
	settleAll(t, sub, driver.HandBack, before)
	after := fetch(t, sub, 1)[0]
	storetest.Equal(t, []any{after.ID, after.Attempt}, []any{before[0].ID, 70_001})
}

func TestFullStorageIsAnOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		config, user, text string
		limit              func(*js.StreamConfig)
	}{
		"the server": {config: "jetstream { store_dir: data, max_file_store: 100000 }", text: "resources"},
		"the account": {user: "a", text: "limits exceeded", config: withJetStream +
			"accounts { A { jetstream { max_file: 100000 }, users: [{user: a, password: secret}] } }"},
		"the stream's messages": {config: withJetStream, text: "maximum messages",
			limit: func(c *js.StreamConfig) { c.MaxMsgs = 2 }},
		"the stream's bytes": {config: withJetStream, text: "maximum bytes",
			limit: func(c *js.StreamConfig) { c.MaxBytes = 100_000 }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := startServer(t, tc.config).url(tc.user)
			if tc.limit != nil {
				config := ordersStream("")
				tc.limit(&config)
				_, err := clientAt(t, url).CreateStream(t.Context(), config)
				ok(t, err)
			}
			broker := openAt(t, url)
			var err error
			for i := 0; err == nil && i < 100; i++ {
				err = broker.Send(t.Context(), orders, []driver.Outgoing{{Body: make([]byte, 30_000)}})
			}
			wantKind(t, err, driver.ErrUnavailable, tc.text)
		})
	}
}

func TestAServerThatCannotBeUsedIsMisconfigured(t *testing.T) {
	t.Parallel()
	server := startServer(t, withJetStream+`accounts {
		A { jetstream: enabled, users: [{user: a, password: secret}] }
		B { users: [{user: b, password: secret}] } }`)
	for url, text := range map[string]string{
		startServer(t, "").url(""): "not enabled",
		server.url("b"):            "not enabled",
		server.url("stranger"):     "Authorization Violation",
		"nats://127.0.0.1:port":    "invalid port",
	} {
		_, err := jetstream.Open(t.Context(), url)
		wantKind(t, err, driver.ErrMisconfigured, text)
	}
	err := openAt(t, server.url("a"), jetstream.WithReplicas(3)).Send(t.Context(), orders, []driver.Outgoing{{}})
	wantKind(t, err, driver.ErrMisconfigured, "replicas")
	err = openAt(t, server.url("a")).Send(t.Context(), driver.Queue{Name: "a.b"}, []driver.Outgoing{{}})
	wantKind(t, err, driver.ErrMisconfigured, "invalid stream name")
}

// leastPermissions are the subjects that docs/jetstream.md lists, without those for the server's id and for repairs.
var leastPermissions = []string{
	"$JS.API.INFO", "$JS.API.STREAM.INFO.qgen-orders", "$JS.API.STREAM.CREATE.qgen-orders", "qgen.orders",
	"$JS.API.CONSUMER.INFO.qgen-orders.qgen", "$JS.API.CONSUMER.CREATE.qgen-orders.qgen.>",
	"$JS.API.CONSUMER.MSG.NEXT.qgen-orders.qgen", "$JS.ACK.>",
}

// startWithPermissions starts a server whose user "app" can publish only to the given subjects.
func startWithPermissions(t *testing.T, subjects []string) *server {
	return startServer(t, withJetStream+`authorization { users: [{user: admin, password: secret},
		{user: app, password: secret,
			permissions: {subscribe: "_INBOX.>", publish: ["`+strings.Join(subjects, `", "`)+`"]}}
	] }`)
}

// useOnce takes one message through a broker, and returns the first error.
func useOnce(ctx context.Context, url string) error {
	broker, err := jetstream.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = broker.Close() }()
	if err := broker.Send(ctx, orders, []driver.Outgoing{{}}); err != nil {
		return err
	}
	sub, err := broker.Subscribe(ctx, driver.Consumer{Queue: orders, Lease: time.Hour})
	if err != nil {
		return err
	}
	msgs, err := sub.Fetch(ctx, 1)
	if err == nil {
		err = sub.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Ack}})
	}
	return errors.Join(err, sub.Close())
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Run("none", func(t *testing.T) {
		t.Parallel()
		ok(t, useOnce(t.Context(), startWithPermissions(t, leastPermissions).url("app")))
	})
	for i, missing := range leastPermissions {
		t.Run(missing, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := startWithPermissions(t, append(leastPermissions[:i:i], leastPermissions[i+1:]...))
			wantKind(t, useOnce(ctx, server.url("app")), driver.ErrMisconfigured, strings.TrimSuffix(missing, ">"))
		})
	}
}
