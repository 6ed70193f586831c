package drivertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

const (
	// hung is when a test gives up on an event. No test passes by waiting for it.
	hung = time.Minute
	// shortLease is for tests in which a lease must outlast its own length.
	shortLease = 3 * time.Second
)

// A charge is the suite's message, as generated code would describe it.
type charge struct {
	Order    string
	Amount   int64
	Currency *string
}

func (m *charge) fields(c *wire.Codec) {
	wire.Required(c, "order", &m.Order, wire.String())
	wire.Required(c, "amount", &m.Amount, wire.Int64())
	wire.Optional(c, "currency", &m.Currency, wire.Enum(func(s string) bool { return s == "EUR" }))
}

// A call is one run of the handler.
type call struct {
	ctx context.Context
	tx  runtime.Tx // nil for an external effect
	charge
	runtime.Delivery
}

// A rig is one test's queue, with a real runtime on the pair and a view of all that it does.
type rig struct {
	*testing.T
	Pair
	ctx    context.Context
	giveUp time.Duration // how long to wait for an event; shorter than hung only in the suite's own tests

	// A test may change these before it sends or starts.
	queue    *wire.Queue
	message  *wire.Message[charge]
	settings runtime.Settings
	config   runtime.Config
	external bool
	outbox   bool                  // whether put and subscribe use the store's outbox in place of the broker
	fault    func(op string) error // is asked before and after the store's and the broker's calls

	calls   atomic.Int32
	settled chan driver.Settlement // acks and retries, with the delays that the runtime asked for
	handed  chan driver.Settlement // hand-backs, as many as fit
	letters chan runtime.DeadLetter
}

func newRig(t *testing.T, p Pair) *rig {
	t.Helper()
	r := &rig{
		T: t, Pair: p, ctx: t.Context(), giveUp: hung,
		queue:   &wire.Queue{Name: "payments", Retention: time.Hour, MaxMessageSize: 127_000},
		message: &wire.Message[charge]{Name: "Charge", Fields: (*charge).fields, Key: []wire.Path{{"order"}}, MustMatch: []wire.Path{{"amount"}}},
		settings: runtime.Settings{
			MaxRetries: 2, Backoff: runtime.Backoff{Initial: 30 * time.Second, Factor: 2, Max: time.Hour},
			Timeout: hung, MaxBatchSize: 10,
		},
		fault:   func(string) error { return nil },
		settled: make(chan driver.Settlement, 2000),
		handed:  make(chan driver.Settlement, 100),
		letters: make(chan runtime.DeadLetter, 100),
	}
	watched := &spy{p.Broker, p.Store, r}
	r.config = runtime.Config{
		Broker: watched, Store: watched, Lease: 10 * time.Minute,
		Logger:       slog.New(slog.NewTextHandler(t.Output(), nil)),
		OnDeadLetter: func(_ context.Context, d runtime.DeadLetter) error { r.letters <- d; return nil },
	}
	if any(p.Broker) != any(p.Store) {
		r.config.Store = &spy{nil, p.Store, r}
	}
	_, err := p.SQL.ExecContext(r.ctx, "CREATE TABLE effects (label VARCHAR(300) NOT NULL)")
	r.ok(err)
	return r
}

// notApplicable skips a test that cannot be run on this pair. A test never just returns instead, as
// it would then be reported as passed.
func (r *rig) notApplicable(reason string) {
	r.Helper()
	r.Skip("not applicable: " + reason)
}

// start runs a consumer until the returned function, or the end of the test, has shut it down.
func (r *rig) start(handle func(call) error) (stop func()) {
	cancel, done := r.startWith(handle)
	return func() { cancel(); await(r, done) }
}

func (r *rig) startWith(handle func(call) error) (cancel func(), done <-chan struct{}) {
	counted := func(ctx context.Context, tx runtime.Tx, msg charge, d runtime.Delivery) error {
		r.calls.Add(1)
		return handle(call{ctx, tx, msg, d})
	}
	h := runtime.Transactional(r.message, counted)
	if r.external {
		h = runtime.External(r.message, func(ctx context.Context, msg charge, d runtime.Delivery) error { return counted(ctx, nil, msg, d) })
	}
	return r.run(runtime.NewConsumer(r.queue, r.settings, h))
}

func (r *rig) run(consumers ...runtime.Consumer) (cancel func(), done <-chan struct{}) {
	ctx, cancel := context.WithCancel(r.ctx)
	config, ended := r.config, make(chan struct{})
	go func() {
		defer close(ended)
		if err := runtime.Run(ctx, config, consumers...); err != nil {
			r.Errorf("Run: %v", err)
		}
	}()
	r.Cleanup(func() { cancel(); <-ended })
	return cancel, ended
}

// effect is a handler that does its work, by writing the order to the table of effects.
func (r *rig) effect(c call) error {
	if c.tx == nil {
		return c.Commit(c.ctx, func(tx runtime.Tx) error { return record(c.ctx, tx, c.Order) })
	}
	return record(c.ctx, c.tx, c.Order)
}

func record(ctx context.Context, tx runtime.Tx, label string) error {
	_, err := tx.ExecContext(ctx, tx.Rebind("INSERT INTO effects (label) VALUES (?)"), label)
	return err
}

func (r *rig) wantEffects(want ...string) {
	r.Helper()
	var got []string
	r.ok(r.SQL.SelectContext(r.ctx, &got, "SELECT label FROM effects"))
	r.equal("the effects", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (r *rig) send(orders ...string) {
	r.Helper()
	r.ok(r.sendVia(r.ctx, r.Broker, orders...))
}

func (r *rig) sendVia(ctx context.Context, s runtime.Sender, orders ...string) error {
	var msgs []charge
	for _, order := range orders {
		msgs = append(msgs, charge{Order: order, Amount: 1})
	}
	return runtime.SendBatch(ctx, s, r.queue, r.message, msgs, nil)
}

func (r *rig) sendRaw(body string, opts ...runtime.SendOption) {
	r.Helper()
	r.ok(runtime.SendRaw(r.ctx, r.Broker, r.queue, []byte(body), opts))
}

// refuses reports whether the broker cannot carry a body, and holds it to saying so.
func (r *rig) refuses(body string) bool {
	r.Helper()
	if !r.TextOnly || utf8.ValidString(body) {
		return false
	}
	err := runtime.SendRaw(r.ctx, r.Broker, r.queue, []byte(body), nil)
	r.assert(err != nil, "Pair.TextOnly is set, and the broker accepted a body that is not UTF-8")
	r.assert(!errors.Is(err, driver.ErrUnavailable) && !errors.Is(err, driver.ErrMisconfigured),
		"the error for a refused body has the wrong mark: %v", err)
	return true
}

func numbered(n int) (orders []string) {
	for i := range n {
		orders = append(orders, fmt.Sprint(i))
	}
	return orders
}

// bid returns a bid for an order's key, as another process would make it.
func (r *rig) bid(order, token string) driver.Bid {
	r.Helper()
	body, err := r.message.Encode(r.queue, charge{Order: order, Amount: 1})
	r.ok(err)
	parsed, err := r.queue.Parse(body)
	r.ok(err)
	_, id, err := r.message.Decode(parsed, "id")
	r.ok(err)
	return driver.Bid{Key: id.Key, Fingerprint: id.Fingerprint, Queue: r.queue.Name, MessageID: "id", Token: token, Lease: time.Hour}
}

// hold claims an order's key as another process would.
func (r *rig) hold(order string) driver.Bid {
	r.Helper()
	b := r.bid(order, "twin")
	r.equal("Acquire", must(r.Store.Acquire(r.ctx, b))(r), true)
	return b
}

func (r *rig) expire(b driver.Bid) {
	r.Helper()
	b.Lease = 0
	r.equal("Renew", must(r.Store.Renew(r.ctx, b))(r), true)
}

func (r *rig) finish(b driver.Bid) {
	r.Helper()
	b.Replaces = driver.AnyToken
	r.equal("Complete", must(r.Store.Complete(r.ctx, b, driver.Route{}, nil))(r), true)
}

func (r *rig) claim(order string) driver.Claim {
	r.Helper()
	return must(r.Store.Lookup(r.ctx, "", r.bid(order, "").Key))(r)
}

func (r *rig) wantAcks(n int) {
	r.Helper()
	for range n {
		r.equal("the settlement", await(r, r.settled).Action, driver.Ack)
	}
}

func (r *rig) wantRetry(attempt int, delay time.Duration) driver.Settlement {
	r.Helper()
	s := await(r, r.settled)
	r.equal("the settlement, attempt and delay", []any{s.Action, s.Message.Attempt, s.Delay}, []any{driver.Retry, attempt, delay})
	return s
}

// wantLetter expects a message to be acked as a dead letter.
func (r *rig) wantLetter(reason driver.Reason, attempts int) runtime.DeadLetter {
	r.Helper()
	r.wantAcks(1)
	d := await(r, r.letters)
	r.equal("the dead letter's reason and attempts", []any{d.Reason, d.Attempts}, []any{reason, attempts})
	return d
}

// wantNoLetter must follow the end of the run, which fires every alert that is left.
func (r *rig) wantNoLetter() {
	r.Helper()
	if len(r.letters) > 0 {
		r.Fatalf("unexpected dead letter: %+v", <-r.letters)
	}
}

func (r *rig) wantCalls(n int) {
	r.Helper()
	r.equal("the calls of the handler", int(r.calls.Load()), n)
}

// failing makes an operation fail n times. The channel is closed at the last.
func (r *rig) failing(op string, n int) <-chan struct{} {
	return r.counting(op, n, errInjected)
}

// counting returns a channel that is closed once an operation has been tried n times.
func (r *rig) counting(op string, n int, result error) <-chan struct{} {
	var mu sync.Mutex
	reached, others := make(chan struct{}), r.fault
	r.fault = func(name string) error {
		mu.Lock()
		defer mu.Unlock()
		if name != op || n == 0 {
			return others(name)
		}
		if n--; n == 0 {
			close(reached)
		}
		return result
	}
	return reached
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %+.200v, want %+.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// assert ends the test with the given text unless a condition holds.
func (r *rig) assert(holds bool, format string, args ...any) {
	r.Helper()
	if !holds {
		r.Fatalf(format, args...)
	}
}

// optional returns v as an optional interface, or skips the test.
func optional[T any](r *rig, what string, v any) T {
	r.Helper()
	able, ok := v.(T)
	if !ok {
		r.notApplicable(fmt.Sprintf("%s is not a %v", what, reflect.TypeFor[T]()))
	}
	return able
}

func must[T any](v T, err error) func(*rig) T {
	return func(r *rig) T {
		r.Helper()
		r.ok(err)
		return v
	}
}
