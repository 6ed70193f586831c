package waits_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/pauses"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/waits"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

const (
	keep = time.Hour
	day  = 24 * time.Hour
)

// A fixture sweeps the queue q in the scope s. It starts with the claim "expired", which was done two hours ago, and
// the claim "recent", which was done half an hour ago.
type fixture struct {
	*sqlitetest.Database
	t        *testing.T
	claims   *claims.Table
	messages *queue.Table
	pauses   *pauses.Table
	waits    *waits.Table
}

func newFixture(t *testing.T) *fixture {
	db := sqlitetest.New(t)
	dialect := sqlstore.SQLite()
	f := &fixture{Database: db, t: t, claims: claims.New(db.DB, dialect.Claims, ""), pauses: pauses.New(db.DB, nil)}
	f.messages = queue.New(db.DB, queue.Config{
		Dialect: dialect.Queue, Rename: strings.ToUpper, Notifier: new(queue.Notifier),
	})
	f.waits = waits.New(db.DB, f.messages, f.pauses, true)

	f.claim("expired")
	f.Advance(90 * time.Minute)
	f.claim("recent")
	f.Advance(30 * time.Minute)
	return f
}

func (f *fixture) claim(key string) {
	_, err := f.claims.MarkDone(f.t.Context(), driver.Bid{Scope: "s", Queue: "q", Key: key, Token: "t"})
	ok(f.t, err)
}

// sweep makes one step, and expects the claims that are left.
func (f *fixture) sweep(left string) {
	f.t.Helper()
	_, err := f.claims.Sweep(f.t.Context(), "s", "q", keep, f.waits.Guard("s", "q", keep))
	ok(f.t, err)
	equal(f.t, strings.Join(f.Strings("SELECT idempotency_key FROM qgen_processed_messages ORDER BY 1"), " "), left)
}

func (f *fixture) put(lane, name string, count int) {
	q, msgs := driver.Queue{Name: name}, make([]driver.Outgoing, count)
	ok(f.t, f.messages.InsertInLane(f.t.Context(), f.Pool.ExecContext, lane, q, msgs))
}

// sendAndRelay leaves a message in the outbox of another scope for some time, and then relays it.
func (f *fixture) sendAndRelay(msg driver.Outgoing, after time.Duration) {
	ctx, route := f.t.Context(), driver.Route{Scope: "sender", Relay: true}
	ok(f.t, f.messages.Insert(ctx, f.Pool.ExecContext, route, driver.Queue{Name: "q"}, []driver.Outgoing{msg}))
	f.Advance(after)
	outbox := f.waits.RecordingRelays(f.messages.Outbox("sender", time.Minute))
	msgs, err := outbox.(driver.Poller).Poll(ctx, 1)
	ok(f.t, err)
	ok(f.t, outbox.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Ack}}))
}

// throttle pauses the queue from now on, in place of any earlier throttle.
func (f *fixture) throttle(length time.Duration) {
	found, err := f.pauses.Pauses(f.t.Context(), "s")
	ok(f.t, err)
	p := driver.Pause{Scope: "s", Queue: "q", Cause: driver.PausedByThrottle}
	if len(found.Records) > 0 {
		p = found.Records[0]
	}
	replaces := p.Version
	p.Since, p.Until, p.Version = found.Now, found.Now.Add(length), rand.Text()
	_, err = f.pauses.SwapPause(f.t.Context(), p, replaces)
	ok(f.t, err)
}

func TestAClaimStaysWhileAMessageWaits(t *testing.T) {
	for _, lane := range []string{"Q", "outbox:s", "outbox:another scope", "inbox:s:q", "order:0123456789ab:key:1"} {
		t.Run(lane, func(t *testing.T) {
			f := newFixture(t)
			f.put(lane, "q", 1)
			f.Advance(300 * day)
			f.sweep("recent")
			f.Exec("DELETE FROM qgen_messages")
			f.sweep("")
		})
	}
}

func TestWhatWaitsForOthersKeepsNoClaim(t *testing.T) {
	f := newFixture(t)
	f.put("outbox:s", "other", 1)
	f.put("inbox:another scope:q", "q", 1)
	for _, paused := range [][2]string{{"s", "other"}, {"another scope", "q"}} {
		_, err := f.pauses.Pause(t.Context(), paused[0], paused[1], "")
		ok(t, err)
	}
	f.Advance(day)
	f.sweep("")
}

func TestAClaimStaysWhileADelayedMessageIsOnItsWay(t *testing.T) {
	f := newFixture(t)
	f.sendAndRelay(driver.Outgoing{Delay: 3 * day}, 3*day)
	f.sendAndRelay(driver.Outgoing{Delay: time.Second}, time.Second) // This one shares its row.
	f.Advance(keep - time.Minute)
	f.sweep("recent")
	f.Advance(2 * time.Minute)
	f.sweep("")
	equal(t, f.Strings("SELECT cause FROM qgen_waits"), []string(nil))
}

func TestAMessageWithoutADelayIsNotRecorded(t *testing.T) {
	f := newFixture(t)
	f.sendAndRelay(driver.Outgoing{}, time.Second)
	equal(t, f.Strings("SELECT cause FROM qgen_waits"), []string(nil))
}

func TestSteadyDelaysDoNotStopTheSweep(t *testing.T) {
	f := newFixture(t)
	for range 12 {
		f.sendAndRelay(driver.Outgoing{Delay: 20 * time.Minute}, 20*time.Minute)
	}
	f.sweep("")
}

func TestAClaimStaysDuringAndAfterAPause(t *testing.T) {
	f := newFixture(t)
	_, err := f.pauses.Pause(t.Context(), "s", "q", "")
	ok(t, err)
	f.Advance(30 * day)
	f.sweep("expired recent")

	_, err = f.pauses.End(t.Context(), "s", "q", driver.PausedByOperator)
	ok(t, err)
	f.Advance(keep - time.Minute)
	f.sweep("recent")
	f.Advance(2 * time.Minute)
	f.sweep("")
	equal(t, f.Strings("SELECT cause FROM qgen_waits"), []string(nil))
}

// The table of pauses forgets each throttle at the next.
func TestAClaimStaysThroughOnePauseAfterAnother(t *testing.T) {
	f := newFixture(t)
	f.sendAndRelay(driver.Outgoing{Delay: 3 * day}, 3*day)
	for range 4 {
		f.throttle(day)
		f.Advance(day + time.Second)
		f.sweep("recent")
	}
	f.Advance(keep)
	f.sweep("")
}

func TestFrequentShortPausesDoNotStopTheSweep(t *testing.T) {
	f := newFixture(t)
	for i := range 12 {
		f.throttle(time.Minute)
		f.Advance(10 * time.Minute)
		_, err := f.claims.Sweep(t.Context(), "s", "q", keep, f.waits.Guard("s", "q", keep))
		ok(t, err)
		f.claim(fmt.Sprint("x", i))
	}
	oldest := f.Strings("SELECT idempotency_key FROM qgen_processed_messages WHERE idempotency_key < 'x'")
	equal(t, oldest, []string(nil))
}

func TestManyWaitingMessagesAreNotReadAtEachStep(t *testing.T) {
	f := newFixture(t)
	readsMessages := func() bool {
		columns, _, _ := f.waits.Guard("s", "q", keep).Columns()
		return strings.Contains(columns, "qgen_messages")
	}
	f.put("outbox:s", "q", 1)
	f.Advance(day)
	f.sweep("recent")
	equal(t, readsMessages(), true)

	f.put("outbox:s", "other", 1000)
	f.sweep("recent")
	equal(t, readsMessages(), false)
	f.sweep("recent")
}
