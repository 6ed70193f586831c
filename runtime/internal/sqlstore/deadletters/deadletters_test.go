package deadletters_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/deadletters"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

func newTable(db *sqlitetest.Database) *deadletters.Table {
	return deadletters.New(db.DB, queue.New(db.DB, queue.Config{Rename: strings.ToLower}), nil)
}

func letter(id string) driver.DeadLetter {
	return driver.DeadLetter{Queue: "q", MessageID: id, Key: id, Body: []byte("body of " + id)}
}

func list(t *testing.T, table *deadletters.Table, f deadletters.Filter) (letters []deadletters.Letter) {
	for page, err := range table.Pages(t.Context(), f) {
		ok(t, err)
		letters = append(letters, page...)
	}
	return letters
}

func TestAMessageHasOneOpenLetterAndIsRedrivenOnce(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := newTable(db)
	from := driver.Origin{Route: driver.Route{Scope: "s", Relay: true, Broker: "nats"}}
	ok(t, table.Add(ctx, letter("m"), from))
	ok(t, table.Add(ctx, letter("m"), from))
	open := list(t, table, deadletters.Filter{})
	equal(t, len(open), 1)

	var closing deadletters.Closing
	closing.Redrive(open[0].ID)
	ok(t, table.Close(ctx, closing))
	ok(t, table.Close(ctx, closing)) // A second operator has had the same idea.
	sent := db.Strings("SELECT lane || ' ' || header FROM qgen_messages")
	equal(t, sent, []string{fmt.Sprint("outbox:s ", queue.EncodeHeader(from.Route, nil))})

	ok(t, table.Add(ctx, letter("m"), from))
	equal(t, len(list(t, table, deadletters.Filter{})), 1)
	equal(t, len(list(t, table, deadletters.Filter{Closed: true})), 2)
}

func TestPagesListEachLetterOnceEvenIfAllHaveTheSameTime(t *testing.T) {
	table := newTable(sqlitetest.New(t))
	const count = 2*deadletters.PageSize + 1
	for i := range count {
		ok(t, table.Add(t.Context(), letter(fmt.Sprint(i)), driver.Origin{}))
	}

	var ids []string
	for _, l := range list(t, table, deadletters.Filter{}) {
		ids = append(ids, l.ID)
	}
	equal(t, len(ids), count)
	equal(t, len(list(t, table, deadletters.Filter{IDs: ids})), count)
}

func TestAnAlertComesAgainUntilItIsConfirmed(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := newTable(db)
	next := func() *driver.DeadLetter {
		d, err := table.NextAlert(ctx, "", "q", time.Minute)
		ok(t, err)
		return d
	}
	ok(t, table.Add(ctx, letter("m"), driver.Origin{}))

	first := next()
	equal(t, first.MessageID, "m")
	equal(t, next() == nil, true)
	db.Advance(time.Minute)
	equal(t, next(), first)

	ok(t, table.Alerted(ctx, first.ID))
	db.Advance(time.Minute)
	equal(t, next() == nil, true)
}
