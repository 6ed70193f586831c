package faults_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/wire"
)

// An event is the message of the tests of order. Order is its order key, and both fields are its key.
type event struct {
	Order string
	Step  int64
}

func (e event) String() string { return fmt.Sprint(e.Order, e.Step) }

var eventMessage = &wire.Message[event]{
	Name: "Event",
	Key:  []wire.Path{{"order"}, {"step"}},
	Fields: func(m *event, c *wire.Codec) {
		wire.Required(c, "order", &m.Order, wire.String())
		wire.Required(c, "step", &m.Step, wire.Int64())
	},
}

func orderedQueue(name string) *wire.Queue {
	q := queueNamed(name)
	q.Order = &wire.Order{By: []wire.Scalar{wire.ScalarAt(wire.String(), "order")}}
	return q
}

var eventsQueue = orderedQueue("events")

// steps returns the events of an order from the step first to the step last.
func steps(order string, first, last int64) (events []event) {
	for step := first; step <= last; step++ {
		events = append(events, event{order, step})
	}
	return events
}

func (s *service) sendEvents(sender runtime.Sender, events ...event) {
	s.t.Helper()
	ok(s.t, runtime.SendBatch(s.t.Context(), sender, eventsQueue, eventMessage, events, nil))
}

func (s *service) begin() *sql.Tx {
	s.t.Helper()
	tx, err := s.db.Pool().BeginTx(s.t.Context(), nil)
	ok(s.t, err)
	return tx
}

// orderedService returns a service of a kind such as "mysql" or "postgres,jetstream", and its DSN.
func orderedService(t *testing.T, kind string) (_ *service, dsn string) {
	store, _, _ := strings.Cut(kind, ",")
	dsn = emptyDSN(t, store)
	s := newService(t, store, dsn)
	if strings.Contains(kind, ",jetstream") {
		s.useJetStream()
	}
	return s, dsn
}

const allOrderedKinds = "sqlite postgres mysql sqlite,jetstream postgres,jetstream mysql,jetstream"

// A journal records the events that handlers have finished. It is safe for concurrent use.
type journal struct {
	mu    sync.Mutex
	steps map[string][]int64 // by order
}

// consumer returns a consumer that calls before, which may be nil, and records the event unless that fails.
func (j *journal) consumer(
	q *wire.Queue, settings runtime.Settings, before func(event, runtime.Delivery) error,
) runtime.Consumer {
	handle := func(ctx context.Context, tx runtime.Tx, e event, d runtime.Delivery) error {
		if before != nil {
			if err := before(e, d); err != nil {
				return err
			}
		}
		j.record(e)
		return writeEffect(ctx, tx, order{e.String()}, d)
	}
	return runtime.NewConsumer(q, settings, runtime.Transactional(eventMessage, handle))
}

func (j *journal) record(e event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.steps == nil {
		j.steps = map[string][]int64{}
	}
	j.steps[e.Order] = append(j.steps[e.Order], e.Step)
}

// of returns the steps of an order. A step that ran again at once, as after a rollback of its group, counts once.
func (j *journal) of(order string) []int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Compact(slices.Clone(j.steps[order]))
}

func failWhile(failing *atomic.Bool, which event) func(event, runtime.Delivery) error {
	return func(e event, _ runtime.Delivery) error {
		if e == which && failing.Load() {
			return errPlanned
		}
		return nil
	}
}

func (s *service) admin() *admin.Client {
	client, err := admin.New(s.db)
	ok(s.t, err)
	return client
}

func TestEventsAreHandledInOrderByAllReplicas(t *testing.T) {
	onEach(t, allOrderedKinds+" sqlite,group postgres,group mysql,group", func(t *testing.T, kind string) {
		const orders = 30
		first, dsn := orderedService(t, kind)
		second := newService(t, strings.Split(kind, ",")[0], dsn)
		second.cfg.Broker = second.db
		if first.cfg.Broker != first.cfg.Store.(driver.Broker) {
			second.cfg.Broker = first.cfg.Broker
		}

		settings := withRetries()
		settings.GroupCommit = strings.HasSuffix(kind, ",group")
		var j journal
		consumer := j.consumer(eventsQueue, settings, func(e event, d runtime.Delivery) error {
			if e.Step%2 == 1 && d.Attempt == 1 {
				return errPlanned
			}
			return nil
		})
		first.run(consumer)
		second.run(consumer)

		// The steps are sent in turn in a transaction of the store and of the application. Step 2 is sent again.
		for i, step := range []int64{1, 2, 3, 2, 4} {
			var events []event
			for order := range orders {
				events = append(events, event{fmt.Sprint("order ", order, "/"), step})
			}
			if i%2 == 0 {
				first.sendEvents(first.cfg, events...)
				continue
			}
			tx := second.begin()
			second.sendEvents(second.cfg.Sender(tx), events...)
			ok(t, tx.Commit())
		}

		first.awaitCount("effects", orders*4)
		first.awaitCount("qgen_messages", 0)
		for order := range orders {
			equal(t, j.of(fmt.Sprint("order ", order, "/")), []int64{1, 2, 3, 4})
		}
		equal(t, first.count("qgen_order_keys"), 0)
	})
}

func TestADeadLetterBlocksItsKeyUntilItIsClosed(t *testing.T) {
	onEach(t, allOrderedKinds, func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		s.cfg.Lease = 4 * time.Second
		var j journal
		var failing atomic.Bool
		failing.Store(true)
		var tenant atomic.Value
		s.run(j.consumer(eventsQueue, noRetries(), func(e event, d runtime.Delivery) error {
			if e.Step == 2 && e.Order != "free" && failing.Load() {
				return errPlanned
			}
			if e == (event{"redriven", 2}) {
				tenant.Store(d.Header("tenant"))
			}
			return nil
		}))

		events := slices.Concat(steps("redriven", 1, 4), steps("discarded", 1, 4))
		options := []runtime.SendOption{runtime.Header("Tenant", "north")}
		ok(t, runtime.SendBatch(t.Context(), s.cfg, eventsQueue, eventMessage, events, options))
		s.awaitCount("qgen_dead_letters", 2)
		s.sendEvents(s.cfg, slices.Concat(steps("redriven", 5, 5), steps("free", 1, 5))...)
		s.awaitCount("effects", 2+5)
		equal(t, j.of("redriven"), []int64{1})

		failing.Store(false)
		key := func(order string) admin.Filter {
			key, err := eventMessage.KeyOf(eventsQueue, event{order, 2})
			ok(t, err)
			return admin.Filter{Key: key}
		}
		_, err := s.admin().Redrive(t.Context(), key("redriven"), admin.Options{})
		ok(t, err)
		_, err = s.admin().Discard(t.Context(), key("discarded"), admin.Options{})
		ok(t, err)
		s.awaitCount("effects", 5+3+5)
		equal(t, j.of("redriven"), []int64{1, 2, 3, 4, 5})
		equal(t, j.of("discarded"), []int64{1, 3, 4})
		equal(t, tenant.Load(), "north")
	})
}

func TestAQueueMayContinueAfterADeadLetter(t *testing.T) {
	onEach(t, "sqlite postgres,jetstream mysql", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		settings := noRetries()
		settings.ContinueAfterDeadLetter = true
		var j journal
		var failing atomic.Bool
		failing.Store(true)
		s.run(j.consumer(eventsQueue, settings, failWhile(&failing, event{"a", 2})))
		s.sendEvents(s.cfg, steps("a", 1, 4)...)
		s.awaitCount("effects", 3)

		failing.Store(false)
		_, err := s.admin().Redrive(t.Context(), admin.Filter{All: true}, admin.Options{})
		ok(t, err)
		s.awaitCount("effects", 4)
		equal(t, j.of("a"), []int64{1, 3, 4, 2})
	})
}

func TestAnOpenSenderHoldsUpNoAck(t *testing.T) {
	onEach(t, "postgres mysql postgres,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		s.sendEvents(s.cfg, steps("a", 1, 3)...)
		tx := s.begin()
		s.sendEvents(s.cfg.Sender(tx), event{"a", 4})

		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 3)
		s.awaitCount("qgen_order_keys", 0)

		// This send must wait for the open one, although it is ready to commit first.
		later := make(chan error)
		go func() { later <- runtime.Send(t.Context(), s.cfg, eventsQueue, eventMessage, event{"a", 5}, nil) }()
		ok(t, tx.Commit())
		ok(t, await(t, later))
		s.awaitCount("effects", 5)
		equal(t, j.of("a"), []int64{1, 2, 3, 4, 5})
	})
}

func TestASendThatRollsBackLeavesNoGap(t *testing.T) {
	onEach(t, "sqlite,jetstream postgres,jetstream mysql,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		tx := s.begin()
		s.sendEvents(s.cfg.Sender(tx), event{"a", 1})
		ok(t, tx.Rollback())
		s.sendEvents(s.cfg, event{"a", 2})

		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 1)
		equal(t, j.of("a"), []int64{2})
	})
}

// sendNumbered sends an event to the broker as a relay does, with its step as its number.
func (s *service) sendNumbered(stream string, events ...event) {
	s.t.Helper()
	for _, e := range events {
		body, err := eventMessage.Encode(eventsQueue, e)
		ok(s.t, err)
		header := map[string]string{driver.OrderHeader: fmt.Sprint(stream, " ", e.Step, " ", e.Order)}
		q := driver.Queue{Name: eventsQueue.Name, Retention: time.Hour}
		ok(s.t, s.cfg.Broker.Send(s.t.Context(), q, []driver.Outgoing{{Body: body, Header: header}}))
	}
}

func TestEarlyMessagesWaitAndAGapIsReported(t *testing.T) {
	onEach(t, "sqlite postgres mysql sqlite,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		s.cfg.Lease = time.Second
		reports := make(chan error, 10)
		s.cfg.OnError = func(_ context.Context, err error) { reports <- err }
		var j journal
		s.run(j.consumer(eventsQueue, withRetries(), nil))

		s.sendNumbered("store", event{"a", 5}, event{"a", 3}, event{"a", 1}, event{"a", 3}, event{"b", 1})
		wantError(t, await(t, reports), "message 2 of the order key a has not arrived")
		equal(t, j.of("a"), []int64{1})
		equal(t, j.of("b"), []int64{1})

		s.sendNumbered("store", event{"a", 2})
		s.awaitCount("effects", 4)
		s.sendNumbered("store", event{"a", 4})
		s.awaitCount("effects", 6)
		equal(t, j.of("a"), []int64{1, 2, 3, 4, 5})
		s.awaitCount("qgen_messages", 0)
		equal(t, s.count("qgen_order_cursors WHERE gap_since > 0"), 0)
	})
}

func TestANumberThatIsUsedAgainStillRuns(t *testing.T) {
	onEach(t, "postgres,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.sendEvents(s.cfg, steps("a", 1, 3)...)
		s.awaitCount("effects", 3)

		s.exec("UPDATE qgen_order_counters SET last_number = 1") // as after a restore from a backup
		s.sendEvents(s.cfg, steps("a", 4, 7)...)
		s.awaitCount("effects", 7)
	})
}

func TestMessagesOfAForeignSenderRunOneAtATime(t *testing.T) {
	onEach(t, "postgres mysql postgres,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		withoutOrder := queueNamed(eventsQueue.Name)
		ok(t, runtime.SendBatch(t.Context(), s.cfg, withoutOrder, eventMessage, steps("a", 1, 20), nil))
		ok(t, runtime.SendRaw(t.Context(), s.cfg, withoutOrder, []byte("not JSON"), nil))

		var j journal
		var running, overlaps atomic.Int32
		s.run(j.consumer(eventsQueue, noRetries(), func(event, runtime.Delivery) error {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				overlaps.Add(1)
			}
			s.count("effects") // This takes long enough for another handler to start.
			return nil
		}))
		s.awaitCount("effects", 20)
		s.awaitCount("qgen_messages", 0)
		equal(t, overlaps.Load(), int32(0))
		equal(t, s.deadLetters(), []string{" invalid"})
	})
}

func TestAKeyIsHealedAfterAProgramWithoutOrder(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		s.cfg.Lease = 2 * time.Second
		s.sendEvents(s.cfg, steps("a", 1, 4)...)

		var j journal
		stop := s.run(j.consumer(queueNamed(eventsQueue.Name), withRetries(), nil))
		s.awaitCount("qgen_messages", 3)
		stop()

		var failing atomic.Bool
		failing.Store(true)
		s.run(j.consumer(eventsQueue, noRetries(), failWhile(&failing, event{"a", 2})))
		s.awaitCount("qgen_dead_letters", 1)

		// This is how the first release redrives: without the header, and without a look at the key.
		failing.Store(false)
		tx := s.begin()
		_, err := tx.ExecContext(t.Context(), `INSERT INTO qgen_messages
				(id, lane, queue, retention_seconds, body, sent_at, due_at)
			SELECT message_id, lane, queue, retention_seconds, body, failed_at, failed_at FROM qgen_dead_letters`)
		ok(t, err)
		_, err = tx.ExecContext(t.Context(), `UPDATE qgen_dead_letters SET open_as = NULL`)
		ok(t, err)
		ok(t, tx.Commit())

		s.awaitCount("effects", 4)
		equal(t, j.of("a"), []int64{1, 2, 3, 4})
	})
}

func TestAHandlerSendsInOrder(t *testing.T) {
	onEach(t, allOrderedKinds, func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		settings := withRetries()
		settings.GroupCommit = true
		forward := func(ctx context.Context, tx runtime.Tx, e event, d runtime.Delivery) error {
			if err := runtime.Send(ctx, tx, eventsQueue, eventMessage, e, nil); err != nil {
				return err
			}
			if d.Attempt == 1 {
				return errPlanned
			}
			return nil
		}
		upstream := orderedQueue("upstream")
		events := slices.Concat(steps("a", 1, 3), steps("b", 1, 3))
		ok(t, runtime.SendBatch(t.Context(), s.cfg, upstream, eventMessage, events, nil))

		var j journal
		s.run(
			runtime.NewConsumer(upstream, settings, runtime.Transactional(eventMessage, forward)),
			j.consumer(eventsQueue, noRetries(), nil),
		)
		s.awaitCount("effects", 6)
		equal(t, j.of("a"), []int64{1, 2, 3})
		equal(t, j.of("b"), []int64{1, 2, 3})
		equal(t, strings.Contains(s.log.text(), "group"), false)
	})
}

func TestOrderHoldsWhenTheBrokerIsAnotherDatabase(t *testing.T) {
	onEach(t, "sqlite", func(t *testing.T, kind string) {
		broker, _ := orderedService(t, kind)
		s, _ := orderedService(t, kind)
		s.cfg.Broker = broker.db
		s.sendEvents(broker.db, steps("direct", 1, 5)...)
		s.sendEvents(s.cfg, steps("relayed", 1, 5)...)

		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 10)
		equal(t, j.of("direct"), []int64{1, 2, 3, 4, 5})
		equal(t, j.of("relayed"), []int64{1, 2, 3, 4, 5})
	})
}

func TestAClaimOutlastsTheDuplicateThatWaitsForIt(t *testing.T) {
	onEach(t, "sqlite postgres", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		s.cfg.Lease = 2 * time.Second
		settings := noRetries()
		settings.KeepClaims = 100 * time.Millisecond
		var j journal
		var failing atomic.Bool
		failing.Store(true)
		s.sendEvents(s.cfg, event{"a", 1}, event{"a", 2}, event{"a", 1})
		s.run(j.consumer(eventsQueue, settings, failWhile(&failing, event{"a", 2})))
		s.awaitCount("qgen_dead_letters", 1)

		// A claim on another queue is made later. Once that has been swept, the first is past keep_claims too.
		s.send("orders", "1")
		s.run(transactional("orders", settings, writeEffect))
		s.awaitCount("effects", 2)
		s.awaitCount("qgen_processed_messages WHERE queue = 'orders'", 0)

		failing.Store(false)
		_, err := s.admin().Redrive(t.Context(), admin.Filter{All: true}, admin.Options{})
		ok(t, err)
		s.awaitCount("qgen_messages", 0)
		equal(t, j.of("a"), []int64{1, 2})
	})
}

func TestAPgxTransactionSendsInOrder(t *testing.T) {
	onEach(t, "postgres postgres,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		tx, err := s.db.(*postgres.DB).PgxPool().Begin(t.Context())
		ok(t, err)
		_, err = tx.Exec(t.Context(), "SET LOCAL search_path = pg_catalog")
		ok(t, err)
		s.sendEvents(s.cfg.Sender(tx), steps("a", 1, 2)...)
		s.sendEvents(s.cfg.Sender(tx), steps("a", 3, 4)...)
		ok(t, tx.Commit(t.Context()))

		var j journal
		s.run(j.consumer(eventsQueue, noRetries(), nil))
		s.awaitCount("effects", 4)
		equal(t, j.of("a"), []int64{1, 2, 3, 4})
	})
}

func TestABatchMayHaveMoreKeysThanAStatement(t *testing.T) {
	onEach(t, "sqlite postgres,jetstream mysql", func(t *testing.T, kind string) {
		const orders = 520
		s, _ := orderedService(t, kind)
		var events []event
		for order := range orders {
			events = append(events, steps(fmt.Sprint(order, "/"), 1, 2)...)
		}
		tx := s.begin()
		s.sendEvents(s.cfg.Sender(tx), events...)
		ok(t, tx.Commit())

		settings := noRetries()
		settings.GroupCommit = true
		settings.MaxBatchSize = 100
		var j journal
		s.run(j.consumer(eventsQueue, settings, nil))
		s.awaitCount("effects", len(events))
		for order := range orders {
			equal(t, j.of(fmt.Sprint(order, "/")), []int64{1, 2})
		}
	})
}

func TestHeadersSurviveARelayARetryAndARedrive(t *testing.T) {
	onEach(t, allOrderedKinds, func(t *testing.T, kind string) {
		const value = `north "ø" \ %s ?`
		s, _ := orderedService(t, kind)
		alerts := make(chan runtime.DeadLetter, 10)
		s.cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error {
			alerts <- d
			return nil
		}
		seen := make(chan string, 10)
		settings := noRetries()
		settings.MaxRetries = 1
		fail := func(_ context.Context, _ runtime.Tx, _ order, d runtime.Delivery) error {
			seen <- d.Header("tenant")
			return errPlanned
		}
		s.run(transactional("orders", settings, fail))

		tx := s.begin()
		options := []runtime.SendOption{runtime.Header("tenant", value)}
		ok(t, runtime.Send(t.Context(), s.cfg.Sender(tx), queueNamed("orders"), orderMessage, order{"1"}, options))
		ok(t, tx.Commit())
		equal(t, await(t, alerts).Header, map[string]string{"tenant": value})
		_, err := s.admin().Redrive(t.Context(), admin.Filter{All: true}, admin.Options{})
		ok(t, err)
		for range 3 {
			equal(t, await(t, seen), value)
		}
	})
}
