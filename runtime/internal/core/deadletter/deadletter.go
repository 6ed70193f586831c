// Package deadletter stores dead letters, for the consumers and for the relay.
package deadletter

import (
	"context"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
)

// A Writer stores dead letters. Its methods are safe for concurrent use.
type Writer struct {
	Store   driver.DeadLetters
	Retrier *outage.Retrier
}

// Write stores a dead letter, and waits out any outage. Its message may be acked only if Write returns nil.
// An error has been reported, unless ctx has ended.
func (w Writer) Write(ctx context.Context, letter driver.DeadLetter, from driver.Origin) error {
	err := w.try(ctx, letter, from)
	if err == nil || ctx.Err() != nil || errors.Is(err, driver.ErrMisconfigured) {
		return err
	}

	// The store may be unable to hold the letter's texts, as for its character set. Try again in ASCII.
	letter.LastError = errtext.ASCII(letter.LastError)
	letter.Key = asciiName(letter.Key)
	letter.MessageID = asciiName(letter.MessageID)
	return w.try(ctx, letter, from)
}

func (w Writer) try(ctx context.Context, letter driver.DeadLetter, from driver.Origin) error {
	return w.Retrier.Do(ctx, "store a dead letter", func() error { return w.Store.Bury(ctx, letter, from) })
}

// asciiName returns a key or a message id in ASCII, cut to the 200 bytes that a store has room for.
func asciiName(name string) string { return fmt.Sprintf("%.200s", errtext.ASCII(name)) }
