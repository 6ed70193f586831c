package mysql_test

import (
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/mysql"
)

// Each process reads the pauses about once a second, and with them the time at which each inbox has a message due.
func TestReadingThePausesDoesNotReadTheSnoozedMessages(t *testing.T) {
	ctx := t.Context()
	pool, err := adapter.Connect(testserver.MySQL(t))
	ok(t, err)
	t.Cleanup(func() { ok(t, pool.Close()) })
	db, err := mysql.New(ctx, pool)
	ok(t, err)

	const count = 1000
	snoozed := driver.Snoozed{Message: driver.Message{Body: []byte("{}")}, Delay: time.Hour}
	ok(t, db.KeepSnoozed(ctx, "", driver.Queue{Name: "q"}, slices.Repeat([]driver.Snoozed{snoozed}, count)))

	pool.SetMaxOpenConns(1) // The server counts for each session.
	entriesRead := func() (n int) {
		ok(t, pool.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Handler_read_next'").Scan(new(string), &n))
		return n
	}
	before := entriesRead()
	pauses, err := db.Pauses(ctx, "")
	ok(t, err)
	if read := entriesRead() - before; read > count/10 || !pauses.InboxDue["q"].After(pauses.Now) {
		t.Errorf("read %d index entries, and found the times %v", read, pauses.InboxDue)
	}
}
