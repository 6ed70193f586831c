package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/acceptance"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

var ok, equal = storetest.OK, storetest.Equal

type rig struct {
	*testing.T
	*admin.Client
	ctx     context.Context
	setup   acceptance.Setup
	cfg     runtime.Config
	db      *sqlx.DB
	results chan driver.Result
}

func (r *rig) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (r *rig) Deliver(ctx context.Context, _ driver.Queue, _ *driver.Message) (context.Context, func(driver.Result)) {
	return ctx, func(result driver.Result) { r.results <- result }
}

func newRig(t *testing.T, setup acceptance.Setup) *rig {
	r := &rig{T: t, ctx: t.Context(), setup: setup, results: make(chan driver.Result, 1000)}
	cfg, db, closeAll, err := setup.Open(r.ctx)
	ok(t, err)
	t.Cleanup(func() { ok(t, closeAll()) })
	cfg.Scope, cfg.Observer, cfg.Logger = "shop", r, slog.New(slog.DiscardHandler)
	r.cfg, r.db = cfg, db
	r.Client, err = admin.New(cfg.Store)
	ok(t, err)
	return r
}

// consume runs a consumer for n deliveries, and returns their outcomes in sorted order.
func (r *rig) consume(c runtime.Consumer, n int) string {
	ctx, stop := context.WithTimeout(r.ctx, time.Minute)
	var run sync.WaitGroup
	var err error
	run.Go(func() { err = runtime.Run(ctx, r.cfg, c) })
	var outcomes []string
	for len(outcomes) < n && ctx.Err() == nil {
		select {
		case result := <-r.results:
			if result.Outcome != driver.OutcomeHandedBack {
				outcomes = append(outcomes, strings.TrimSpace(string(result.Outcome)+" "+string(result.Reason)))
			}
		case <-ctx.Done():
		}
	}
	stop()
	run.Wait()
	ok(r, err)
	slices.Sort(outcomes)
	return strings.Join(outcomes, ", ")
}

func (r *rig) send(queue string, bodies ...string) {
	for _, body := range bodies {
		ok(r, testspec.SendRaw(r.ctx, r.cfg, queue, body))
	}
}

func (r *rig) letters(f admin.Filter) (letters []admin.Letter) {
	for l, err := range r.Letters(r.ctx, f) {
		ok(r, err)
		letters = append(letters, l)
	}
	return letters
}

func (r *rig) redrive(f admin.Filter, o admin.Options, wantClosed int, wantSkipped ...error) {
	r.Helper()
	var skipped []error
	o.Each = func(_ admin.Letter, err error) {
		if err != nil {
			skipped = append(skipped, err)
		}
	}
	result, err := r.Redrive(r.ctx, f, o)
	ok(r, err)
	equal(r, []any{result, skipped}, []any{admin.Result{Closed: wantClosed, Skipped: len(wantSkipped)}, wantSkipped})
}

func (r *rig) state(key string) driver.State {
	claim, err := r.Claim(r.ctx, "shop", key)
	ok(r, err)
	return claim.State
}

func (r *rig) bury(n int, from driver.Origin) {
	for i := range n {
		ok(r, r.cfg.Store.Bury(r.ctx, driver.DeadLetter{
			Scope: "shop", Queue: "charges", MessageID: fmt.Sprint(i), Key: fmt.Sprint("charges:", i), Reason: runtime.ReasonExhausted, SentAt: time.Now(),
		}, from))
	}
}

func (r *rig) count(from string) (n int) {
	ok(r, r.db.GetContext(r.ctx, &n, "SELECT COUNT(*) FROM "+from))
	return n
}

// elsewhere returns the queues that another broker carries.
func (r *rig) elsewhere() (queues []string) {
	all, err := r.Status(r.ctx)
	ok(r, err)
	for _, s := range all {
		if s.Elsewhere {
			queues = append(queues, s.Queue)
		}
	}
	return queues
}

// downgrade takes the tables back to version 1, and opens the client again.
func (r *rig) downgrade() {
	for _, table := range []string{"qgen_attempts", "qgen_queues", "qgen_dead_letter_headers"} {
		r.db.MustExec(`DROP TABLE ` + table)
	}
	r.db.MustExec(`DELETE FROM qgen_migrations WHERE version > 1`)
	var store interface {
		driver.Store
		Close() error
	}
	var err error
	switch keep := sqlite.WithoutMigrations(); r.setup.Store {
	case "postgres":
		store, err = postgres.Open(r.ctx, r.setup.DSN, keep)
	case "mysql":
		store, err = mysql.Open(r.ctx, r.setup.DSN, keep)
	default:
		store, err = sqlite.Open(r.ctx, r.setup.DSN, keep)
	}
	ok(r, err)
	r.Cleanup(func() { ok(r, store.Close()) })
	r.Client, err = admin.New(store)
	ok(r, err)
}

func charges(err error) runtime.Consumer {
	return testspec.NewChargesConsumer(testspec.Transactional(func(context.Context, runtime.Tx, testspec.Order, runtime.Delivery) error { return err }))
}

func payouts(err error) runtime.Consumer {
	return testspec.NewPayoutsConsumer(testspec.External(func(context.Context, testspec.Order, runtime.Delivery) error { return err }))
}

var errEOF, all = errors.New("EOF"), admin.Filter{All: true}

func redriveKeepsBodyAndID(r *rig) {
	const body = `{ "id": 9007199254740993 }`
	r.send("charges", body)
	equal(r, r.consume(charges(runtime.Permanent(errEOF)), 1), "dead_letter permanent")
	letter := r.letters(admin.Filter{})[0]

	r.redrive(all, admin.Options{DryRun: true}, 1)
	equal(r, r.count("qgen_messages"), 0)
	r.redrive(admin.Filter{IDs: []string{letter.ID}}, admin.Options{}, 1)
	equal(r, r.consume(charges(runtime.Permanent(errEOF)), 1), "dead_letter permanent")
	equal(r, []int{len(r.letters(admin.Filter{})), len(r.letters(admin.Filter{Closed: true}))}, []int{1, 2})

	r.redrive(admin.Filter{All: true, Closed: true}, admin.Options{}, 1)
	var got runtime.Delivery
	equal(r, r.consume(testspec.NewChargesConsumer(testspec.Transactional(func(_ context.Context, _ runtime.Tx, _ testspec.Order, d runtime.Delivery) error {
		got = d
		return nil
	})), 1), "done")
	equal(r, []any{got.ID, got.Attempt, got.Key, string(got.Body)}, []any{letter.MessageID, 1, "charges:9007199254740993", body})
}

var tests = map[string]func(*rig){
	"a redrive keeps body and id, and a second failure opens a new letter": redriveKeepsBodyAndID,

	"a redrive clears no done claim": func(r *rig) {
		r.send("charges", `{"id":1,"note":"a"}`)
		equal(r, r.consume(charges(nil), 1), "done")
		r.send("charges", `{"id":1,"note":"b"}`)
		equal(r, r.consume(charges(nil), 1), "dead_letter conflict")
		r.redrive(all, admin.Options{Verdict: admin.NotHappened}, 1)
		equal(r, r.consume(charges(nil), 1), "dead_letter conflict")
	},

	"a doubt needs a verdict": func(r *rig) {
		r.send("payouts", `{"id":1}`, `{"id":2}`, `{"id":3}`)
		r.consume(payouts(errEOF), 3)
		r.redrive(admin.Filter{Key: "payouts:1"}, admin.Options{}, 0, admin.ErrNoVerdict)
		r.redrive(admin.Filter{Key: "payouts:1"}, admin.Options{Verdict: admin.Happened}, 1)
		equal(r, []any{r.state("payouts:1"), r.count("qgen_messages")}, []any{driver.Done, 0})
		r.redrive(admin.Filter{Key: "payouts:2"}, admin.Options{Verdict: admin.NotHappened}, 1)
		equal(r, r.consume(payouts(nil), 1), "done")
		_, err := r.Discard(r.ctx, all, admin.Options{Verdict: admin.NotHappened})
		ok(r, err)
		equal(r, []any{r.state("payouts:3"), r.count("qgen_messages"), len(r.letters(admin.Filter{}))}, []any{driver.Unclaimed, 0, 0})
	},

	"an external effect can have happened without a doubt, and no other can": func(r *rig) {
		r.send("payouts", `{"id":1}`)
		r.consume(payouts(runtime.Permanent(errEOF)), 1)
		r.bury(1, driver.Origin{})
		r.redrive(all, admin.Options{Verdict: admin.Happened}, 1, admin.ErrNoEffect)
		equal(r, []any{r.state("payouts:1"), r.state("charges:0"), r.count("qgen_messages")}, []any{driver.Done, driver.Unclaimed, 0})
		_, err := r.Discard(r.ctx, admin.Filter{IDs: nil}, admin.Options{})
		storetest.WantError(r, err, "set All")
	},

	"a verdict is not about a later run, nor a live one": func(r *rig) {
		r.send("payouts", `{"id":1}`)
		r.consume(payouts(errEOF), 1)
		r.send("payouts", `{"id":1}`, `{"id":1}`)
		equal(r, r.consume(payouts(nil), 2), "dead_letter in_doubt, dead_letter in_doubt")
		letters := r.letters(admin.Filter{})
		only := func(i int) admin.Filter { return admin.Filter{IDs: []string{letters[i].ID}} }
		storetest.Eventually(r, "the clock has moved on", func() bool {
			now, err := r.Now(r.ctx)
			return err == nil && now.After(letters[2].FailedAt)
		})
		r.redrive(only(0), admin.Options{Verdict: admin.NotHappened}, 1)
		equal(r, r.consume(payouts(errEOF), 1), "dead_letter in_doubt")
		r.redrive(only(1), admin.Options{Verdict: admin.NotHappened}, 1)
		equal(r, r.consume(payouts(nil), 1), "dead_letter in_doubt")

		r.db.MustExec(`UPDATE qgen_processed_messages SET lease_until = lease_until + 3600000`)
		r.redrive(only(2), admin.Options{Verdict: admin.NotHappened}, 0, admin.ErrRunning)
		r.db.MustExec(`DELETE FROM qgen_processed_messages`)
		r.redrive(only(2), admin.Options{Verdict: admin.Happened}, 1)
		equal(r, r.state("payouts:1"), driver.Done)
	},

	"an old external effect is held back, also after a first redrive": func(r *rig) {
		r.send("payouts", `{"id":1}`)
		r.consume(payouts(runtime.Permanent(errEOF)), 1)
		r.bury(1, driver.Origin{})
		r.db.MustExec(`UPDATE qgen_dead_letters SET sent_at = sent_at - 25 * 3600000`)
		r.redrive(all, admin.Options{}, 1, admin.ErrOld)
		r.redrive(all, admin.Options{AllowOld: true}, 1)
		r.consume(payouts(runtime.Permanent(errEOF)), 1)
		r.redrive(all, admin.Options{}, 0, admin.ErrOld)
	},

	"a broker without ids gets no $id message": func(r *rig) {
		r.bury(1, driver.Origin{Queue: driver.Queue{KeyedByID: true}, Route: driver.Route{Relay: true, NoIDs: true}})
		r.redrive(all, admin.Options{}, 0, admin.ErrNoID)
	},

	"filters and pages, and two operators at once": func(r *rig) {
		const n = 170
		r.bury(n, driver.Origin{})
		r.db.MustExec(`UPDATE qgen_dead_letters SET failed_at = CASE WHEN message_id = '7' THEN 1000 ELSE 2000 END`)
		var ids []string
		for _, l := range r.letters(admin.Filter{}) {
			ids = append(ids, l.ID)
		}
		for want, filters := range map[int][]admin.Filter{
			n:     {{IDs: append(ids, ids[0])}, {Scope: new("shop"), Queue: "charges", Reason: runtime.ReasonExhausted}},
			n - 1: {{After: time.UnixMilli(1000)}},
			1:     {{Before: time.UnixMilli(2000)}, {Key: "charges:7"}},
			0:     {{IDs: []string{}}, {Scope: new("")}, {Queue: "Charges"}, {Reason: runtime.ReasonInvalid}},
		} {
			for _, f := range filters {
				equal(r, len(r.letters(f)), want)
			}
		}
		var operators sync.WaitGroup
		for range 2 {
			operators.Go(func() {
				if _, err := r.Redrive(r.ctx, all, admin.Options{}); err != nil {
					r.Error(err)
				}
			})
		}
		operators.Wait()
		equal(r, []int{r.count("qgen_messages"), len(r.letters(admin.Filter{}))}, []int{n, 0})
	},

	"status": func(r *rig) {
		r.send("payouts", `{"id":1}`)
		r.consume(payouts(nil), 1)
		r.bury(2, driver.Origin{})
		r.send("charges", "{}", "{}", "{}", "{}")
		ok(r, testspec.NewChargesProducer(r.cfg).SendOrderBatch(r.ctx, make([]testspec.Order, 2), runtime.Delay(time.Hour)))
		sub, err := r.cfg.Broker.Subscribe(r.ctx, driver.Consumer{Queue: driver.Queue{Name: "charges"}, Lease: time.Hour})
		ok(r, err)
		_, err = sub.Fetch(r.ctx, 1)
		ok(r, err)
		tx := r.db.MustBegin()
		ok(r, r.cfg.Store.SendIn(r.ctx, tx, driver.Route{Relay: true}, driver.Queue{Name: "charges"}, make([]driver.Outgoing, 4)))
		ok(r, tx.Commit())
		r.db.MustExec(`UPDATE qgen_messages SET sent_at = 5000 WHERE attempts = 1`)

		got, err := r.Status(r.ctx)
		ok(r, err)
		equal(r, got, []admin.QueueStatus{
			{Queue: "charges", Ready: 3, Delayed: 2, InFlight: 1, Outbox: 4, Relayed: true, Oldest: time.UnixMilli(5000).UTC(), DeadLetters: map[driver.Reason]int{"exhausted": 2}},
			{Queue: "payouts", DeadLetters: map[driver.Reason]int{}},
		})
	},

	"a redrive gives a message the header that was kept for it": func(r *rig) {
		r.bury(1, driver.Origin{Route: driver.Route{Scope: "shop", Relay: true, Broker: "ours"}})
		r.bury(2, driver.Origin{Route: driver.Route{Scope: "shop", Relay: true}}) // adds only the second
		r.redrive(all, admin.Options{}, 2)
		equal(r, r.count(`qgen_messages WHERE id = '1' AND header IS NULL`), 1)
		equal(r, r.count(`qgen_messages WHERE id = '0' AND header LIKE '{"qgen-broker":"%'`), 1)
	},

	"routes and names": func(r *rig) {
		r.db.MustExec(`INSERT INTO qgen_queues (scope, queue, lane, header, updated_at)
			VALUES ('a', 'emails', 'outbox:a', '{"qgen-broker":"01"}', 1), ('b', 'ticks', 'test-ticks', NULL, 1)`)
		r.bury(1, driver.Origin{})
		r.send("payouts", "{}")
		routes, err := r.Routes(r.ctx)
		ok(r, err)
		equal(r, routes, []admin.Route{
			{Scope: "a", Queue: "emails", Relayed: true, Header: map[string]string{"qgen-broker": "01"}},
			{Scope: "b", Queue: "ticks", Name: "test-ticks"},
		})
		names, err := r.Names(r.ctx)
		ok(r, err)
		equal(r, names.Queues, []string{"charges", "emails", "payouts", "ticks"})
		equal(r, names.Scopes, []string{"a", "b", "shop"})
		equal(r, r.elsewhere(), []string{"emails"})
	},

	"tables of version 1": func(r *rig) {
		r.bury(1, driver.Origin{Route: driver.Route{Scope: "shop", Relay: true}})
		r.downgrade()
		_, err := r.Names(r.ctx)
		ok(r, err)
		r.redrive(all, admin.Options{}, 1)
		r.db.MustExec(`DELETE FROM qgen_messages`)
		equal(r, r.elsewhere(), []string{"charges"})
	},

	"imported keys are done": func(r *rig) {
		var keys []string
		for i := range 200 {
			keys = append(keys, fmt.Sprint("charges:", i))
		}
		for _, step := range []struct{ keys, added int }{{50, 50}, {200, 150}, {200, 0}} {
			added, err := r.Import(r.ctx, "shop", "charges", append(keys[:step.keys:step.keys], keys[0]))
			ok(r, err)
			equal(r, added, step.added)
		}
		r.send("charges", `{"id":199,"note":"any"}`, `{"id":200}`)
		equal(r, r.consume(charges(nil), 2), "done, duplicate")
		_, err := r.Import(r.ctx, "shop", "charges", []string{"a", strings.Repeat("k", 201)})
		storetest.WantError(r, err, "keys[1]")
	},
}

func TestAdmin(t *testing.T) {
	for store, empty := range map[string]func(testing.TB) string{
		"sqlite":   func(t testing.TB) string { return filepath.Join(t.TempDir(), "shop.db") },
		"postgres": testserver.Postgres, "mysql": testserver.MySQL,
	} {
		for name, test := range tests {
			t.Run(store+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(newRig(t, acceptance.Setup{Store: store, DSN: empty(t)}))
			})
		}
	}
}

func TestARedriveReachesJetStream(t *testing.T) {
	setup := acceptance.Setup{Store: "sqlite", DSN: filepath.Join(t.TempDir(), "shop.db")}
	setup.NATS, setup.Prefix = testserver.NATS(t)
	redriveKeepsBodyAndID(newRig(t, setup))
}

func TestAnUndeliverableLetterCanBeRedriven(t *testing.T) {
	setup := acceptance.Setup{Store: "sqlite", DSN: filepath.Join(t.TempDir(), "shop.db")}
	setup.NATS, setup.Prefix = testserver.NATS(t)
	r := newRig(t, setup)
	tx := r.db.MustBegin()
	ok(t, testspec.SendRaw(r.ctx, r.cfg.Sender(tx), "charges", `{"id":1}`))
	ok(t, tx.Commit())
	r.db.MustExec(`UPDATE qgen_messages SET body = zeroblob(2000000)`) // past the server's max_payload

	ctx, stop := context.WithCancel(r.ctx)
	var run sync.WaitGroup
	run.Go(func() { _ = runtime.Run(ctx, r.cfg, charges(nil)) }) // without it, no letter comes
	defer run.Wait()
	defer stop()
	undeliverable := admin.Filter{Reason: runtime.ReasonUndeliverable}
	storetest.Eventually(t, "the row is a dead letter", func() bool { return len(r.letters(undeliverable)) == 1 })

	r.db.MustExec(`UPDATE qgen_dead_letters SET body = ?`, []byte(`{"id":1}`)) // in place of a higher limit
	r.redrive(undeliverable, admin.Options{}, 1)
	storetest.Eventually(t, "the message is handled", func() bool { return r.state("charges:1") == driver.Done })
}

func TestJetStreamShowsInClaimsOfVersion1(t *testing.T) {
	setup := acceptance.Setup{Store: "sqlite", DSN: filepath.Join(t.TempDir(), "shop.db")}
	setup.NATS, setup.Prefix = testserver.NATS(t)
	r := newRig(t, setup)
	r.send("charges", `{"id":1}`)
	equal(r, r.consume(charges(nil), 1), "done")
	equal(r, r.elsewhere(), []string{"charges"})
	r.downgrade()
	equal(r, r.elsewhere(), []string{"charges"})
}

func TestLettersStopsAfterAnError(t *testing.T) {
	r := newRig(t, acceptance.Setup{Store: "sqlite", DSN: filepath.Join(t.TempDir(), "shop.db")})
	r.bury(100, driver.Origin{})
	var ids []string
	for _, l := range r.letters(admin.Filter{}) {
		ids = append(ids, l.ID)
	}
	wantErrorLast := func(ctx context.Context, f admin.Filter, afterLetter func()) {
		t.Helper()
		var last error
		for _, err := range r.Letters(ctx, f) {
			if last != nil {
				t.Fatalf("a value came after the error %v", last)
			}
			last = err
			afterLetter()
		}
		if last == nil {
			t.Error("no error")
		}
	}
	for _, f := range []admin.Filter{{}, {IDs: ids}} {
		ctx, cancel := context.WithCancel(r.ctx)
		wantErrorLast(ctx, f, cancel)
	}

	// A row that cannot be read fails in the middle of a page, as a context does that ends there.
	r.db.MustExec(`UPDATE qgen_dead_letters SET attempts = 'many' WHERE id = ?`, ids[40])
	for _, f := range []admin.Filter{{}, {IDs: ids}} {
		wantErrorLast(r.ctx, f, func() {})
		for _, err := range r.Letters(r.ctx, f) {
			if err != nil {
				break // the loop panics if it is given another value
			}
		}
	}
}
