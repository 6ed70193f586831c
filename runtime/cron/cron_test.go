package cron_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cron"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/schedules"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

type reconcile struct{ At time.Time }

var (
	queue   = wire.Queue{Name: "reconcile", Retention: time.Hour, MaxMessageSize: 1000}
	message = &wire.Message[reconcile]{
		Name:   "Reconcile",
		Key:    []wire.Path{{"at"}},
		Fields: func(m *reconcile, c *wire.Codec) { wire.Required(c, "at", &m.At, wire.Timestamp()) },
	}
	nightly = cron.Schedule{Cron: "30 2 * * *", TimeZone: "Europe/Oslo", Field: "at"}
)

func consumer(q wire.Queue, s runtime.Schedule) runtime.Consumer {
	return runtime.NewConsumer(&q, runtime.Settings{Schedule: s}, runtime.Transactional(message, nil))
}

func open(t *testing.T, path string, opts ...sqlite.Option) *sqlite.DB {
	db, err := sqlite.Open(t.Context(), path, opts...)
	storetest.OK(t, err)
	t.Cleanup(func() { storetest.OK(t, db.Close()) })
	return db
}

// A service has a store whose schedules run on the test's clock, and another database as its broker.
type service struct {
	t      *testing.T
	now    time.Time
	broker *sqlite.DB
	table  *schedules.Table
	cfg    runtime.Config
}

func newService(t *testing.T) *service {
	store := open(t, ":memory:")
	tables, _ := sqlstore.TablesOf(store)
	s := &service{t: t, broker: open(t, ":memory:")}
	s.table = tables.Schedules.WithClock(func() time.Time { return s.now })
	s.cfg = runtime.Config{Broker: s.broker, Logger: slog.New(slog.DiscardHandler), Store: struct {
		driver.Store
		driver.ScheduleKeeper
	}{store, s.table}}
	return s
}

// maintainAt calls Maintain at a time, and returns the bodies that have reached the broker since the last call.
func (s *service) maintainAt(at string) (bodies []string) {
	s.t.Helper()
	storetest.OK(s.t, s.now.UnmarshalText([]byte(at)))
	storetest.OK(s.t, runtime.Maintain(s.t.Context(), s.cfg, consumer(queue, nightly)))
	storetest.OK(s.t, s.broker.Pool().SelectContext(s.t.Context(), &bodies, "DELETE FROM qgen_messages RETURNING body"))
	return bodies
}

func TestMaintainSendsAndRelaysTheTicks(t *testing.T) {
	s := newService(t)
	for _, step := range []struct{ why, now, tick string }{
		{"a new schedule", "2024-03-30T02:31:00+01:00", ""},
		{"just before the clocks go forward", "2024-03-31T01:59:59.999+01:00", ""},
		{"the skipped time", "2024-03-31T03:00:00+02:00", "2024-03-31T01:00:00Z"},
		{"an hour later", "2024-03-31T04:00:00+02:00", ""},
		{"a day of downtime, in which one tick is missed", "2024-04-01T04:00:00+02:00", "2024-04-01T00:30:00Z"},
		{"months of downtime", "2024-10-26T12:00:00+02:00", "2024-10-26T00:30:00Z"},
		{"the repeated time", "2024-10-27T02:30:00+02:00", "2024-10-27T00:30:00Z"},
		{"the repeated time again", "2024-10-27T02:30:00+01:00", ""},
	} {
		var want []string
		if step.tick != "" {
			want = []string{`{"at":"` + step.tick + `"}`}
		}
		t.Log(step.why)
		storetest.Equal(t, s.maintainAt(step.now), want)
	}

	list, err := s.table.List(t.Context())
	storetest.OK(t, err)
	last := time.Date(2024, time.October, 27, 0, 30, 0, 0, time.UTC)
	storetest.Equal(t, list, []schedules.Schedule{{Queue: "reconcile", ScheduleCursor: driver.ScheduleCursor{
		Position: last, LastTick: last, NextTick: last.Add(25 * time.Hour),
		Description: "at 02:30 every day, Europe/Oslo time",
	}}})
}

func TestEachScopeHasItsOwnCursor(t *testing.T) {
	s := newService(t)
	s.maintainAt("2024-06-01T12:00:00Z")
	s.cfg.Scope = "other"
	storetest.Equal(t, len(s.maintainAt("2024-06-02T12:00:00Z")), 0)
	s.cfg.Scope = ""
	storetest.Equal(t, len(s.maintainAt("2024-06-02T12:00:00Z")), 1)
}

func TestATickHasTheKeyOfAMessageThatIsSentByHand(t *testing.T) {
	s := newService(t)
	s.maintainAt("2024-06-01T12:00:00Z")
	tick := s.maintainAt("2024-06-02T12:00:00Z")[0]
	inOslo := time.Date(2024, time.June, 2, 2, 30, 0, 0, time.FixedZone("", 2*60*60))
	byHand, err := message.Encode(&queue, reconcile{inOslo})
	storetest.OK(t, err)

	runs := 0
	count := runtime.Transactional(message, func(context.Context, runtime.Tx, reconcile, runtime.Delivery) error {
		runs++
		return nil
	})
	c := runtime.NewConsumer(&queue, runtime.Settings{Schedule: nightly, Timeout: time.Hour}, count)
	for _, body := range []string{tick, string(byHand)} {
		msgs := []*driver.Message{{ID: body, Body: []byte(body), Attempt: 1}}
		storetest.OK(t, runtime.Process(t.Context(), s.cfg, c, msgs, func(s driver.Settlement) {
			storetest.Equal(t, s.Action, driver.Ack)
		}))
	}
	storetest.Equal(t, runs, 1)
}

func TestAScheduleIsRefusedWhereItCannotBeKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	db := open(t, path)
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // A Run that is not refused returns at once.
	wantRefused := func(store driver.Store, c runtime.Consumer, want string) {
		t.Helper()
		cfg := runtime.Config{Broker: db, Store: store}
		for _, err := range []error{runtime.Run(ctx, cfg, c), runtime.Maintain(ctx, cfg, c)} {
			storetest.WantError(t, err, "the queue reconcile has a schedule, "+want)
		}
	}

	ordered, keyedByID := queue, queue
	ordered.Order, keyedByID.KeyedByID = new(wire.Order), true
	wantRefused(db, consumer(ordered, nightly), "which cannot be kept together with order_by")
	wantRefused(db, consumer(keyedByID, nightly), "so its key must be the tick")
	wantRefused(db, consumer(queue, cron.Schedule{Cron: "0 0 30 2 *", Field: "at"}),
		`which is not valid: cron expression "0 0 30 2 *": it never fires`)
	wantRefused(db, consumer(queue, cron.Schedule{Cron: "@daily", Field: `"when"`}),
		`and a tick such as {"\"when\"":"2030-01-01T00:00:00Z"} is no valid message`)
	wantRefused(db, consumer(queue, timetable{}), "whose Timetable has no Next")
	wantRefused(db, consumer(queue, timetable{Next: time.Time.UTC, Description: "\x00"}), "whose Description must be")

	ofTheLastRelease := struct{ driver.Store }{db}
	wantRefused(ofTheLastRelease, consumer(queue, nightly),
		"and the store, a struct { driver.Store }, does not implement driver.ScheduleKeeper")

	db.Pool().MustExec("DROP TABLE qgen_schedules; DELETE FROM qgen_migrations WHERE version > 1")
	version1 := open(t, path, sqlite.WithoutMigrations())
	wantRefused(version1, consumer(queue, nightly),
		"and the store cannot keep its cursor: qgen's tables are at version 1")
	tables, _ := sqlstore.TablesOf(version1)
	list, err := tables.Schedules.List(t.Context())
	storetest.OK(t, err)
	storetest.Equal(t, len(list), 0)
}

// A timetable is a schedule that is not qgen's own.
type timetable runtime.Timetable

func (t timetable) Timetable() (runtime.Timetable, error) { return runtime.Timetable(t), nil }
