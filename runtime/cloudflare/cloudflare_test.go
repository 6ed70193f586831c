package cloudflare_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

var (
	ok        = storetest.OK
	wantError = storetest.WantError
)

// endpoint serves api on loopback, and returns the option that points a broker at it.
func endpoint(t *testing.T, api http.Handler) cloudflare.Option {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return cloudflare.WithEndpoint(server.URL, server.Client())
}

func open(t *testing.T, api http.Handler, opts ...cloudflare.Option) *cloudflare.Broker {
	opts = append(opts, endpoint(t, api), cloudflare.WithMaxIdle(50*time.Millisecond))
	b, err := cloudflare.Open(t.Context(), fake.Account, fake.Token+"\n", opts...) // Open trims the newline.
	ok(t, err)
	return b
}

func store(t *testing.T) *sqlite.DB {
	return storetest.Adapter[*sqlite.DB]{Open: sqlite.Open}.MustOpen(t, filepath.Join(t.TempDir(), "test.db"))
}

func TestConformance(t *testing.T) {
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		api := fake.New()
		db := store(t)
		for _, name := range []string{"payments", "payments-2", "refunds"} {
			api.AddQueue(name+"-dlq", 100, "")
			api.AddQueue(name, 100, name+"-dlq")
		}
		return drivertest.Pair{Broker: open(t, api), Store: db, SQL: db.Pool(), TextOnly: true}
	})
}

var (
	queue    = driver.Queue{Name: "q"}
	consumer = driver.Consumer{Queue: queue, Lease: time.Hour}
)

// withQueue returns an account with the queue q, which has no dead letter queue.
func withQueue() *fake.API {
	api := fake.New()
	api.AddQueue("q", 5, "")
	return api
}

// fetch subscribes, and returns the first messages that arrive.
func fetch(t *testing.T, b *cloudflare.Broker, c driver.Consumer) (driver.Subscription, []*driver.Message) {
	t.Helper()
	sub, err := b.Subscribe(t.Context(), c)
	ok(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	msgs, err := sub.Fetch(ctx, 100)
	ok(t, err)
	return sub, msgs
}

func TestEncodingsAndCountingFromZero(t *testing.T) {
	for _, asUsersReport := range []bool{false, true} {
		api := withQueue()
		api.PlainJSON = asUsersReport
		api.ZeroBased = asUsersReport
		text := open(t, api)
		asJSON := open(t, api, cloudflare.WithJSONBodies())

		largeID := driver.Outgoing{Body: []byte(`{"id":9007199254740993}`)}
		likeBase64 := driver.Outgoing{Body: []byte("YWJj")}
		ok(t, text.Send(t.Context(), queue, []driver.Outgoing{largeID, likeBase64}))
		ok(t, asJSON.Send(t.Context(), queue, []driver.Outgoing{{Body: []byte(`{"id": 7}`)}}))
		api.SendBytes("q", []byte("\xff"))

		sub, msgs := fetch(t, text, consumer)
		got := ""
		for _, m := range msgs {
			got += fmt.Sprintf("%s/%d ", m.Body, m.Attempt)
		}
		ok(t, sub.Settle(t.Context(), []driver.Settlement{{Message: msgs[0], Action: driver.Retry}}))
		_, again := fetch(t, text, consumer)
		if want := `{"id":9007199254740993}/1 YWJj/1 {"id":7}/1 ` + "\xff/1 "; got != want || again[0].Attempt != 2 {
			t.Errorf("got %q, and then attempt %d", got, again[0].Attempt)
		}
	}
}

func TestFullBatchesFitWithTheirMetadata(t *testing.T) {
	api := withQueue()
	batch := make([]driver.Outgoing, 100)
	for i := range batch {
		batch[i].Body = []byte(strings.Repeat("x", 2560))
	}
	ok(t, open(t, api).Send(t.Context(), queue, batch))
	storetest.Equal(t, api.Backlog("q"), 100)
}

func TestFailedRequestsAreRetriedAndHideTheToken(t *testing.T) {
	api := withQueue()
	failures := make(chan int, 10) // the statuses with which the next requests fail
	b := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-failures:
			if status == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "1")
			}
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"errors": [{"code": 1, "message": "you sent %s"}]}`, r.Header.Get("Authorization"))
		default:
			api.ServeHTTP(w, r)
		}
	}))
	send := func(q driver.Queue, statuses ...int) error {
		for _, status := range statuses {
			failures <- status
		}
		return b.Send(t.Context(), q, []driver.Outgoing{{}})
	}

	start := time.Now()
	ok(t, send(queue, 429, 503))
	if time.Since(start) < time.Second || api.Backlog("q") != 1 {
		t.Errorf("%d messages after %v", api.Backlog("q"), time.Since(start))
	}
	wantError(t, send(queue, 500, 500, 500, 502), `502 Bad Gateway: "you sent Bearer xxxxx"`)
	// This send is not repeated, because a second message would have a second key.
	wantError(t, send(driver.Queue{Name: "q", KeyedByID: true}, 500), "500")
	wantError(t, send(driver.Queue{Name: "nope"}), "no queue nope")

	_, err := cloudflare.Open(t.Context(), fake.Account, "wrong", endpoint(t, api))
	wantError(t, err, "Queues Edit")
	if shown := fmt.Sprintf("%+v %#v", b, b); strings.Contains(shown, fake.Token) {
		t.Error("printing a broker shows its token")
	}
}

func TestPartialAck(t *testing.T) {
	api := withQueue()
	var asked atomic.Int32
	api.Drop = func(string) bool { return asked.Add(1) == 2 }
	b := open(t, api)
	ok(t, b.Send(t.Context(), queue, make([]driver.Outgoing, 3)))
	sub, msgs := fetch(t, b, consumer)

	// A message from another account has a lease that this API never accepts.
	other := open(t, withQueue())
	ok(t, other.Send(t.Context(), queue, make([]driver.Outgoing, 1)))
	_, unknown := fetch(t, other, consumer)
	acks := []driver.Settlement{{Message: unknown[0], Action: driver.Ack}}
	for _, m := range msgs {
		acks = append(acks, driver.Settlement{Message: m, Action: driver.Ack})
	}
	ok(t, sub.Settle(t.Context(), acks))
	if api.Backlog("q") != 0 || asked.Load() != 4 {
		t.Errorf("%d messages are left after %d acks", api.Backlog("q"), asked.Load())
	}
}

// The runtime fetches nothing while Settle fails, so a deleted dead letter queue would stop its queue.
func TestSettleEndsWhenTheQueueIsGone(t *testing.T) {
	var api atomic.Pointer[fake.API]
	api.Store(withQueue())
	b := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { api.Load().ServeHTTP(w, r) }))
	ok(t, b.Send(t.Context(), queue, make([]driver.Outgoing, 1)))
	sub, msgs := fetch(t, b, consumer)
	api.Store(fake.New())
	acks := []driver.Settlement{{Message: msgs[0], Action: driver.Ack}}
	wantError(t, sub.Settle(t.Context(), acks), "404") // The queue might still exist under another id.
	ok(t, sub.Settle(t.Context(), acks))
}

func TestProvisionAndTheDeadLetterQueue(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	api := fake.New()
	db := store(t)
	for i := range 150 { // These put the test's own queue on the second page.
		api.AddQueue(fmt.Sprint("a", i), 0, "")
	}
	b := open(t, api, cloudflare.WithQueueNames(func(name string) string { return name + "-staging" }))
	ran := make(chan int64, 10)
	handle := func(_ context.Context, _ runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery) error {
		ran <- msg.OrderID
		if len(ran) == 1 {
			return errors.New("planned failure")
		}
		return nil
	}
	c := payments.NewPaymentsConsumer(storetest.Handler(handle))
	letters := make(chan runtime.DeadLetter, 2)
	alert := func(_ context.Context, d runtime.DeadLetter) error {
		letters <- d
		return nil
	}
	cfg := runtime.Config{Broker: b, Store: db, OnDeadLetter: alert}
	wantError(t, runtime.Run(ctx, cfg, c), "no queue payments-staging")
	ok(t, b.Provision(ctx, c))
	ok(t, b.Provision(ctx, c))

	// Two messages are delivered six times without a result. The work of the first gets done elsewhere.
	// The second fails once in the dead letter queue, and then succeeds.
	charges := []payments.ChargeRequested{{OrderID: 1, Amount: 1}, {OrderID: 2, Amount: 1}}
	ok(t, payments.NewPaymentsProducer(b).SendChargeRequestedBatch(ctx, charges))
	for range 6 {
		sub, msgs := fetch(t, b, driver.Consumer{Queue: driver.Queue{Name: "payments"}})
		storetest.Equal(t, len(msgs), 2)
		ok(t, sub.Settle(ctx, settlementsOf(msgs, driver.Retry, 0)))
	}
	_, err := db.Complete(ctx, driver.Bid{Key: "payments:1"}, driver.Route{}, nil)
	ok(t, err)
	done := make(chan error)
	go func() { done <- runtime.Run(ctx, cfg, c) }()
	storetest.Eventually(t, "both queues are empty", func() bool {
		return api.Backlog("payments-staging")+api.Backlog("payments-dlq-staging") == 0
	})
	stop()
	ok(t, <-done)
	storetest.Equal(t, []int{len(letters), len(ran)}, []int{0, 2})
	storetest.Equal(t, []int64{<-ran, <-ran}, []int64{2, 2})

	api.AddQueue("payments", 3, "")
	wantError(t, open(t, api).Provision(t.Context(), c), "allows 3 retries, and needs 5")
}
