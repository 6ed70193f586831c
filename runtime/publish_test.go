package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

func openFile(t *testing.T) *sqlite.DB {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	storetest.OK(t, err)
	t.Cleanup(func() { storetest.OK(t, db.Close()) })
	return db
}

// storedQueues returns the queue of each message in db, in the order of their rows.
func storedQueues(t *testing.T, db *sqlite.DB) (queues []string) {
	storetest.OK(t, db.Pool().Select(&queues, `SELECT queue FROM qgen_messages ORDER BY seq`))
	return queues
}

// A plainBroker has none of the optional interfaces, like an adapter for the first release.
type plainBroker struct {
	driver.Broker
	failing string   // the queue whose sends fail
	sentTo  []string // the queue of each message that it has accepted
}

var errBrokerDown = errors.New("the broker is down")

func (b *plainBroker) Send(_ context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if q.Name == b.failing {
		return errBrokerDown
	}
	for range batch {
		b.sentTo = append(b.sentTo, q.Name)
	}
	return nil
}

// A plainStore hides the optional interfaces of a store.
type plainStore struct{ driver.Store }

// plainTopic returns a topic without tags and without order.
func plainTopic(subscribers ...string) *wire.Topic {
	topic := &wire.Topic{Name: "news", MaxMessageSize: 100}
	for _, name := range subscribers {
		topic.Subscribers = append(topic.Subscribers, &wire.Queue{Name: name, MaxMessageSize: 100})
	}
	return topic
}

func TestAPublishReachesTheSubscribersThatTakeItsTag(t *testing.T) {
	db := openFile(t)
	publisher := testspec.NewEventsPublisher(db)
	storetest.OK(t, publisher.PublishEvent(t.Context(), testspec.Event{Order: 1}))
	storetest.Equal(t, storedQueues(t, db), []string{"ledger"})

	storetest.OK(t, publisher.PublishRefundBatch(t.Context(), make([]testspec.Refund, 2)))
	storetest.Equal(t, storedQueues(t, db), []string{"ledger", "ledger", "ledger", "refunds", "refunds"})
}

func TestAPublishToAStoreReachesAllSubscribersOrNone(t *testing.T) {
	db := openFile(t)
	db.Pool().MustExec(`CREATE TRIGGER refuse BEFORE INSERT ON qgen_messages WHEN NEW.queue = 'second'
		BEGIN SELECT RAISE(ABORT, 'no room'); END`)
	broker := new(plainBroker)

	for _, sender := range []runtime.Sender{
		db,
		runtime.Config{Broker: db, Store: db},
		&runtime.Config{Broker: broker, Store: db},
	} {
		err := runtime.PublishRaw(t.Context(), sender, plainTopic("first", "second"), []byte("{}"), nil)
		storetest.WantError(t, err, "no room")
	}
	storetest.Equal(t, storedQueues(t, db), []string(nil))

	cfg := runtime.Config{Broker: broker, Store: db}
	storetest.OK(t, runtime.PublishRaw(t.Context(), cfg, plainTopic("first", "third"), []byte("{}"), nil))
	storetest.Equal(t, broker.sentTo, []string(nil))
	storetest.OK(t, runtime.Maintain(t.Context(), cfg))
	storetest.Equal(t, len(broker.sentTo), 2)
}

func TestAPublishToABareBrokerNamesTheQueuesThatMayLackIt(t *testing.T) {
	broker := &plainBroker{failing: "second"}
	err := runtime.PublishRaw(t.Context(), broker, plainTopic("first", "second", "third"), []byte("{}"), nil)
	storetest.WantError(t, err, "publish to news: it may not have reached second, and is safe to publish again")
	storetest.Equal(t, errors.Is(err, errBrokerDown), true)
	storetest.Equal(t, broker.sentTo, []string{"first", "third"})
}

func TestWhatCannotBeKeptIsRefusedBeforeAnythingIsSent(t *testing.T) {
	ctx := t.Context()
	db := openFile(t)
	broker := new(plainBroker)
	tx, err := db.Pool().BeginTx(ctx, nil)
	storetest.OK(t, err)

	byID := plainTopic("first", "second")
	byID.Subscribers[1].KeyedByID = true
	ordered := func(s runtime.Sender, opts ...runtime.SendOption) error {
		return testspec.NewEventsPublisher(s).PublishRefund(ctx, testspec.Refund{}, opts...)
	}
	withHeader := func(s runtime.Sender) error {
		return testspec.NewChargesProducer(s).SendOrder(ctx, testspec.Order{}, runtime.Header("tenant", "north"))
	}
	relayed := runtime.Config{Broker: broker, Store: db}
	oldStore := runtime.Config{Broker: db, Store: plainStore{db}}

	for want, errs := range map[string][]error{
		"second has the key $id":      {runtime.PublishRaw(ctx, broker, byID, []byte("{}"), nil)},
		"only a store can":            {ordered(broker), ordered(runtime.Config{Broker: broker})},
		"no headers to carry":         {ordered(relayed.Sender(tx))},
		"a delay would hold back":     {ordered(db, runtime.Delay(time.Second))},
		"can neither keep an order":   {ordered(oldStore)},
		"store keeps no order":        {ordered(oldStore.Sender(tx))},
		"must be a transaction":       {ordered(relayed.Sender(nil))},
		"does not keep headers":       {withHeader(broker), withHeader(relayed), withHeader(oldStore.Sender(tx))},
		"the producer has no sender":  {ordered(nil), ordered((*runtime.Config)(nil))},
		"the Config has no Broker":    {ordered(runtime.Config{Store: db})},
		"not a transaction that this": {ordered(runtime.Config{Broker: db, Store: db}.Sender(db))},
	} {
		for _, err := range errs {
			storetest.WantError(t, err, want)
		}
	}
	storetest.OK(t, tx.Commit())
	storetest.Equal(t, storedQueues(t, db), []string(nil))
	storetest.Equal(t, broker.sentTo, []string(nil))
}

func TestAnOrderedQueueDoesNotStartOnAnAdapterThatCannotKeepIt(t *testing.T) {
	db := openFile(t)
	consumer := testspec.NewOrderedConsumer(testspec.Events(nil))
	err := runtime.Run(t.Context(), runtime.Config{Broker: db, Store: plainStore{db}}, consumer)
	storetest.WantError(t, err, "does not implement driver.Orderer")
	err = runtime.Run(t.Context(), runtime.Config{Broker: new(plainBroker), Store: db}, consumer)
	storetest.WantError(t, err, "no headers to carry the order")
}

func TestARawBodyWithoutATagOrAnOrderKeyIsInvalid(t *testing.T) {
	db := openFile(t)
	for _, body := range []string{
		``, `[]`, `{"order": 1}`, `{"type": "other", "order": 1}`,
		`{"type": "event"}`, `{"type": "event", "order": "x"}`,
	} {
		err := testspec.NewEventsPublisher(db).PublishRaw(t.Context(), []byte(body))
		if !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("%s: got %v", body, err)
		}
	}
	storetest.Equal(t, storedQueues(t, db), []string(nil))
}

func TestHeadersPastTheirLimitsAreInvalid(t *testing.T) {
	db := openFile(t)
	many := func(n, size int) (opts []runtime.SendOption) {
		for i := range n {
			opts = append(opts, runtime.Header(fmt.Sprintf("h%02d", i), strings.Repeat("s", size)))
		}
		return opts
	}
	send := func(opts ...runtime.SendOption) error {
		return testspec.NewChargesProducer(db).SendOrder(t.Context(), testspec.Order{}, opts...)
	}

	for want, errs := range map[string][]error{
		"needs a name": {
			send(runtime.Header("", "secret")), send(runtime.Header("a b", "secret")),
			send(runtime.Header("K\u212a", "")), send(runtime.Header("a\n", "")),
			send(runtime.Header(strings.Repeat("n", 65), "")),
		},
		"reserved":          {send(runtime.Header("Qgen-Order", "")), send(runtime.Header("TraceParent", ""))},
		"control character": {send(runtime.Header("a", "secret\r\nb: c")), send(runtime.Header("a", "\xff"))},
		"with a space":      {send(runtime.Header("a", "secret "))},
		"1025 bytes":        {send(many(1, 1025)...)},
		"17 headers":        {send(many(17, 1)...)},
		"4112 bytes":        {send(many(16, 254)...)},
	} {
		for _, err := range errs {
			storetest.WantError(t, err, want)
			storetest.Equal(t, errors.Is(err, runtime.ErrInvalid), true)
			storetest.Equal(t, strings.Contains(err.Error(), "secret"), false)
		}
	}
	storetest.Equal(t, storedQueues(t, db), []string(nil))
	storetest.OK(t, send(many(16, 253)...))
	storetest.OK(t, send(many(1, 1024)...))
}
