// Package deadletters stores the messages that need a person, and the state of their alerts. It owns
// the tables qgen_dead_letters and qgen_dead_letter_headers, and its SQL is the same on every database.
//
// A letter is open until it is redriven or discarded. While it is open, its column open_as holds a
// hash of its message, and a unique index keeps out a second letter for that message. Closing the
// letter sets open_as to NULL.
package deadletters

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Table is the table of dead letters. It is safe for concurrent use.
type Table struct {
	db         *sqldb.DB
	messages   *queue.Table
	hasHeaders bool
}

// New returns the dead letters in db, which are redriven to messages. The argument hasHeaders says
// that the table qgen_dead_letter_headers can be used. Version 1 does not have it.
func New(db *sqldb.DB, messages *queue.Table, hasHeaders bool) *Table {
	return &Table{db: db, messages: messages, hasHeaders: hasHeaders}
}

// Add implements the method Bury of [driver.DeadLetters].
func (t *Table) Add(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	const insertLetter = `INSERT INTO qgen_dead_letters (
			id, open_as, scope, queue, message_id, idempotency_key, body,
			attempts, reason, last_error, sent_at, failed_at, alert_at,
			lane, retention_seconds, redrivable, external_effect)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now}, {now}, ?, ?, ?, ?) {if new}`
	openAs := hashMessage(d)
	lane := t.messages.Lane(from.Route, d.Queue)
	retention := int64(from.Queue.Retention / time.Second)
	redrivable := from.Route.Check(from.Queue) == nil
	_, err := t.db.Change(ctx, sqldb.Normal, insertLetter,
		rand.Text(), openAs, d.Scope, d.Queue, d.MessageID, d.Key, sqldb.Blob(d.Body),
		d.Attempts, string(d.Reason), d.LastError, d.SentAt.UnixMilli(),
		lane, retention, sqldb.Bit(redrivable), sqldb.Bit(from.External))
	if err != nil {
		return err
	}

	header := queue.EncodeHeader(from.Route, nil)
	if header == nil || !t.hasHeaders {
		return nil
	}
	// This needs no transaction: after a crash before it, the message comes again, and so does this call.
	const insertHeader = `INSERT INTO qgen_dead_letter_headers (id, header)
		SELECT id, ? FROM qgen_dead_letters WHERE open_as = ? {if new}`
	_, err = t.db.Change(ctx, sqldb.Normal, insertHeader, header, openAs)
	return err
}

// hashMessage returns the value of open_as. It is stored, so the result must never change.
func hashMessage(d driver.DeadLetter) string {
	text := fmt.Appendf(nil, "%d:%s%d:%s%d:%s%s",
		len(d.Scope), d.Scope, len(d.Queue), d.Queue, len(d.MessageID), d.MessageID, d.Body)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}
