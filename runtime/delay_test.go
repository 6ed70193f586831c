package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

type reminder struct {
	ID   string
	Text string
}

var reminderMessage = &wire.Message[reminder]{
	Name: "Reminder",
	Key:  []wire.Path{{"id"}},
	Fields: func(m *reminder, c *wire.Codec) {
		wire.Required(c, "id", &m.ID, wire.String())
		wire.Required(c, "text", &m.Text, wire.Enum(func(s string) bool { return s == "pay" }))
	},
}

func reminderQueue(edit func(*wire.Queue)) *wire.Queue {
	q := &wire.Queue{Name: "reminders", Retention: 20 * time.Hour, MaxMessageSize: 1000}
	edit(q)
	return q
}

func asCancellable(q *wire.Queue) {
	q.Cancellable, q.Messages = true, []wire.KeyReader{reminderMessage}
}

// A delayRecorder is a broker like Cloudflare, which holds a message for up to ten hours.
type delayRecorder struct {
	driver.Broker
	delays []time.Duration
}

func (*delayRecorder) Anonymous()                                             {}
func (*delayRecorder) DelayLimit(context.Context, driver.Queue) time.Duration { return 10 * time.Hour }

func (b *delayRecorder) Send(_ context.Context, _ driver.Queue, batch []driver.Outgoing) error {
	if !batch[0].At.IsZero() || batch[0].CancelKey != "" {
		return errors.New("a broker was given what only a store takes")
	}
	b.delays = append(b.delays, batch[0].Delay.Round(time.Hour))
	return nil
}

func openMemory(t *testing.T) *sqlite.DB {
	db, err := sqlite.Open(t.Context(), ":memory:")
	storetest.OK(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestWhereADelayedMessageWaits(t *testing.T) {
	t.Parallel()
	const year = 366 * 24 * time.Hour
	type options = []runtime.SendOption
	var (
		plain   = reminderQueue(func(*wire.Queue) {})
		short   = reminderQueue(func(q *wire.Queue) { q.Retention = time.Hour })
		byID    = reminderQueue(func(q *wire.Queue) { q.KeyedByID = true })
		ordered = reminderQueue(func(q *wire.Queue) {
			q.Order = &wire.Order{By: []wire.Scalar{wire.ScalarAt(wire.String(), "id")}}
		})
		cancellable = reminderQueue(asCancellable)
	)
	in := func(d time.Duration) options { return options{runtime.Delay(d)} }
	at := func(d time.Duration) options { return options{runtime.At(time.Now().Add(d))} }

	db, broker := openMemory(t), new(delayRecorder)
	cfg := runtime.Config{Broker: broker, Store: db}
	oldStore := runtime.Config{Broker: broker, Store: struct{ driver.Store }{db}}
	for i, c := range []struct {
		sender  runtime.Sender
		queue   *wire.Queue
		options options
		want    string
	}{
		{cfg, plain, in(10 * time.Hour), "broker 10h"},
		{cfg, plain, in(11 * time.Hour), "outbox: 11h"},
		{cfg, short, in(time.Hour), "outbox: 1h"},
		{cfg, plain, in(year), "outbox: 8784h"},
		{cfg, plain, in(year + time.Hour), "the limit is 366 days"},
		{cfg, plain, at(time.Hour), "outbox: 1h"},
		{cfg, plain, at(-time.Hour), "outbox: 0h"},
		{cfg, plain, options{runtime.At(time.Time{})}, "broker 0h"},
		{cfg, plain, append(at(year), in(time.Hour)...), "broker 1h"},
		{cfg, plain, append(in(time.Hour), at(48*time.Hour)...), "outbox: 48h"},
		{cfg, cancellable, nil, "broker 0h"},
		{cfg, cancellable, in(time.Hour), "outbox: 1h"},
		{cfg, byID, at(11 * time.Hour), "broker 11h"},
		{cfg, byID, in(25 * time.Hour), "must wait in the outbox, but the queue has the key $id"},
		{db, plain, options{runtime.At(time.Now().AddDate(1, 0, -1))}, "reminders 87"},
		{db, ordered, at(-time.Hour), "a delay would hold back"},
		{broker, plain, at(2 * time.Hour), "broker 2h"},
		{broker, plain, at(-time.Hour), "broker 0h"},
		{broker, plain, at(25 * time.Hour), "the limit is 24h; for up to a year, send through a runtime.Config"},
		{broker, cancellable, in(time.Hour), "a broker cannot take a message back"},
		{oldStore, plain, at(11 * time.Hour), "broker 11h"},
		{oldStore, plain, in(25 * time.Hour), "does not implement driver.DelayKeeper"},
		{oldStore, cancellable, in(time.Hour), "upgrade its adapter"},
	} {
		broker.delays = nil
		db.Pool().MustExecContext(t.Context(), "DELETE FROM qgen_messages")
		err := runtime.Send(t.Context(), c.sender, c.queue, reminderMessage, reminder{ID: "1", Text: "pay"}, c.options)

		var got []string
		const query = "SELECT lane || ' ' || ((due_at - sent_at + 1800000) / 3600000) || 'h' FROM qgen_messages"
		storetest.OK(t, db.Pool().SelectContext(t.Context(), &got, query))
		for _, d := range broker.delays {
			got = append(got, fmt.Sprintf("broker %dh", d/time.Hour))
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

// In a bubble, the sender's clock shows the year 2000. SQLite reads the real one.
func TestATimeDoesNotDependOnTheSendersClock(t *testing.T) {
	at := time.Now().Add(72 * time.Hour).Truncate(time.Millisecond)
	synctest.Test(t, func(t *testing.T) {
		db := openMemory(t)
		cfg := runtime.Config{Broker: new(delayRecorder), Store: db}
		q, options := reminderQueue(func(*wire.Queue) {}), []runtime.SendOption{runtime.At(at)}
		storetest.OK(t, runtime.SendRaw(t.Context(), cfg, q, []byte("{}"), options))
		var dueAt int64
		storetest.OK(t, db.Pool().GetContext(t.Context(), &dueAt, "SELECT due_at FROM qgen_messages"))
		storetest.Equal(t, dueAt, at.UnixMilli())
	})
}

func TestACancelReadsOnlyTheKey(t *testing.T) {
	t.Parallel()
	ctx, db, q := t.Context(), openMemory(t), reminderQueue(asCancellable)
	later := []runtime.SendOption{runtime.Delay(time.Hour)}
	storetest.OK(t, runtime.SendRaw(ctx, db, q, []byte(`{"text": 5, "id": "\u0031"}`), later))
	storetest.OK(t, runtime.SendRaw(ctx, db, q, []byte(`no key, and no delay`), nil))
	err := runtime.SendRaw(ctx, db, q, []byte(`{"text": "pay"}`), later)
	storetest.Equal(t, errors.Is(err, runtime.ErrInvalid), true)

	removed, err := runtime.Cancel(ctx, db, q, reminderMessage, reminder{ID: "1", Text: "not in the enum"})
	storetest.OK(t, err)
	storetest.Equal(t, removed, true)

	oldStore := runtime.Config{Broker: db, Store: struct{ driver.Store }{db}}
	byID := &wire.Message[reminder]{Name: "Reminder", Fields: reminderMessage.Fields}
	for want, c := range map[string]struct {
		sender  runtime.Sender
		queue   *wire.Queue
		message *wire.Message[reminder]
		id      string
	}{
		"must not be empty":      {db, q, reminderMessage, ""},
		"Reminder: id: ":         {db, q, reminderMessage, "\xff"},
		"has the key $id":        {db, q, byID, "1"},
		"is not cancellable":     {db, reminderQueue(func(*wire.Queue) {}), reminderMessage, "1"},
		"a broker cannot take":   {runtime.Config{Broker: new(delayRecorder)}, q, reminderMessage, "1"},
		"this store cannot take": {oldStore, q, reminderMessage, "1"},
	} {
		_, err := runtime.Cancel(ctx, c.sender, c.queue, c.message, reminder{ID: c.id})
		storetest.WantError(t, err, want)
	}
}

func TestTablesOfVersion1KeepALongDelayAndRefuseACancel(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "test.db")
	db, err := sqlite.Open(ctx, path)
	storetest.OK(t, err)
	db.Pool().MustExec(`DROP TABLE qgen_cancellable; DROP TABLE qgen_waits; DROP TABLE qgen_pauses;
		DELETE FROM qgen_migrations WHERE version > 1;
		INSERT INTO qgen_processed_messages VALUES ('', 'old', 'reminders', 'done', '', 0, '', '', 1)`)
	storetest.OK(t, db.Close())
	db, err = sqlite.Open(ctx, path, sqlite.WithoutMigrations())
	storetest.OK(t, err)
	defer func() { storetest.OK(t, db.Close()) }()

	msg, later := reminder{ID: "1", Text: "pay"}, []runtime.SendOption{runtime.Delay(72 * time.Hour)}
	storetest.OK(t, runtime.Send(ctx, db, reminderQueue(func(*wire.Queue) {}), reminderMessage, msg, later))
	swept, err := db.Sweep(ctx, "", "reminders", time.Hour)
	storetest.OK(t, err)
	storetest.Equal(t, swept, 1)

	q := reminderQueue(asCancellable)
	storetest.WantError(t, runtime.Send(ctx, db, q, reminderMessage, msg, later), "needs the latest tables")
	_, err = runtime.Cancel(ctx, db, q, reminderMessage, msg)
	storetest.WantError(t, err, "needs the latest tables")
}
