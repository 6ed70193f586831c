// Package deadletter stores dead letters, for the consumers and for the relay.
package deadletter

import (
	"context"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/alerts"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
)

// A Writer stores dead letters. Its methods are safe for concurrent use.
type Writer struct {
	Store   driver.DeadLetters
	Inbox   driver.Inbox    // if set, it has delivered the messages, and stores their letters in place of Store
	Grouper *alerts.Grouper // if set, it chooses the cause under which the store counts each letter
	Retrier *outage.Retrier
}

// Write stores the dead letter of a message, and waits out any outage. It takes the letter's id, body, header and
// time from the message. The message may be acked only if Write returns true.
//
// If it returns false, then ctx has ended, or an error has been reported, or the message has been fetched from
// the inbox again, and is no longer the caller's.
func (w Writer) Write(ctx context.Context, msg *driver.Message, letter driver.DeadLetter, from driver.Origin) bool {
	letter.MessageID = msg.ID
	letter.Body = msg.Body
	letter.Header = msg.Header
	letter.SentAt = msg.Timestamp
	stored, err := w.try(ctx, msg, letter, from)
	if err == nil || ctx.Err() != nil || errors.Is(err, driver.ErrMisconfigured) {
		return stored
	}

	// The store may be unable to hold the letter's texts, as for its character set. Try again in ASCII.
	letter.LastError = errtext.ASCII(letter.LastError)
	letter.Key = asciiName(letter.Key)
	letter.MessageID = asciiName(letter.MessageID)
	stored, _ = w.try(ctx, msg, letter, from) // The retrier has reported any error.
	return stored
}

func (w Writer) try(
	ctx context.Context, msg *driver.Message, letter driver.DeadLetter, from driver.Origin,
) (stored bool, _ error) {
	store := func(cause string) (err error) {
		from.Cause = cause
		if w.Inbox == nil {
			stored = true
			return w.Store.Bury(ctx, letter, from)
		}
		stored, err = w.Inbox.Bury(ctx, msg, letter, from)
		return err
	}
	err := w.Retrier.Do(ctx, "store a dead letter", func() error { return w.Grouper.Count(ctx, letter, store) })
	return stored && err == nil, err
}

// asciiName returns a key or a message id in ASCII, cut to the 200 bytes that a store has room for.
func asciiName(name string) string { return fmt.Sprintf("%.200s", errtext.ASCII(name)) }
