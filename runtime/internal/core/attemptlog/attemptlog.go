// Package attemptlog reads and writes the histories of redelivered messages, if the store can keep them.
// Package protocol says what a history means.
package attemptlog

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// A Log holds the histories of one queue's messages. Its methods are safe for concurrent use.
type Log struct {
	Store        driver.AttemptLog // nil if the store has no attempt log
	Scope, Queue string
	Policy       protocol.Policy
	Retrier      *outage.Retrier
	Logger       *slog.Logger

	unsupported atomic.Bool // whether Store has answered that it cannot keep a log, as with old tables
	moved       sync.Map    // has the deliveries that were passed to KeepAfterAck, until they are acked
}

// IsSupported reports whether the store keeps a log, as far as is known. If it does not, the other methods
// store nothing, and a history is the broker's count of deliveries.
func (l *Log) IsSupported() bool { return l.Store != nil && !l.unsupported.Load() }

// CheckSupport asks the store whether it keeps a log, before the fate of a message depends on the answer.
func (l *Log) CheckSupport(ctx context.Context) {
	if l.IsSupported() {
		_, err := l.Store.Attempts(ctx, l.Scope, l.Queue, "")
		_ = l.noteUnsupported(ctx, err) // Any other error will come again with the first message.
	}
}

// noteUnsupported turns the log off and returns nil if err says that the store cannot keep one.
// It returns any other error as it is.
func (l *Log) noteUnsupported(ctx context.Context, err error) error {
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if !l.unsupported.Swap(true) {
		l.Logger.WarnContext(ctx, "the store keeps no log of attempts, so a crash costs each fetched message one",
			"error", errtext.Of(err))
	}
	return nil
}

// Load returns the history of msg. For a first delivery it makes no call to the store.
func (l *Log) Load(ctx context.Context, msg *driver.Message) (protocol.History, error) {
	if !protocol.IsRedelivered(msg) || !l.IsSupported() {
		return l.Policy.HistoryFromBroker(msg), nil
	}

	var record driver.Attempts
	err := l.Retrier.Do(ctx, "read a message's attempts", func() (err error) {
		record, err = l.Store.Attempts(ctx, l.Scope, l.Queue, msg.ID)
		return l.noteUnsupported(ctx, err)
	})
	if !l.IsSupported() {
		return l.Policy.HistoryFromBroker(msg), nil
	}
	return l.Policy.HistoryFromLog(msg, record), err
}

// save records the history of msg. An error that it returns has been reported, unless ctx has ended.
func (l *Log) save(ctx context.Context, msg *driver.Message, history protocol.History, state protocol.RunState) error {
	if !l.IsSupported() {
		return nil
	}
	return l.Retrier.Do(ctx, "record a message's attempts", func() error {
		err := l.Store.RecordAttempts(ctx, l.Scope, l.Queue, msg.ID, history.Record(msg, state))
		return l.noteUnsupported(ctx, err)
	})
}

// RecordBefore records the history that the given delivery, which is still to come, starts from. If that fails, the
// error has been reported, and the delivery is taken to follow a crash, which at first costs no attempt.
func (l *Log) RecordBefore(ctx context.Context, next *driver.Message, history protocol.History) {
	previous := *next
	previous.Attempt--
	_ = l.save(ctx, &previous, history, protocol.NotRunning)
}

// KeepAfterAck has [Log.ForgetAcked] pass over one delivery, whose message goes on in the inbox.
func (l *Log) KeepAfterAck(msg *driver.Message) { l.moved.Store(msg, true) }

// ForgetAcked deletes the records of the messages that settlements have acked. If that fails, it only logs a
// warning, as the store deletes old records by itself in the end.
func (l *Log) ForgetAcked(ctx context.Context, settlements []driver.Settlement) {
	var ids []string
	for _, s := range settlements {
		if _, isMoved := l.moved.LoadAndDelete(s.Message); isMoved {
			continue
		}
		if s.Action == driver.Ack && protocol.IsRedelivered(s.Message) {
			ids = append(ids, s.Message.ID)
		}
	}
	if len(ids) == 0 || !l.IsSupported() {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, shutdown.CleanupTimeout)
	defer cancel()
	for batch := range slices.Chunk(ids, driver.MaxBatchCount) {
		err := l.Store.ForgetAttempts(ctx, l.Scope, l.Queue, batch)
		if l.noteUnsupported(ctx, err) != nil {
			l.Logger.WarnContext(ctx, "cannot delete the attempts of acked messages", "error", errtext.Of(err))
		}
	}
}
