package runtime

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

// An attemptLog reads and writes the histories of a queue's messages, if the store can keep them.
type attemptLog struct {
	store        driver.AttemptLog // nil if the store has none
	scope, queue string
	maxRetries   int
	retrier      *retrier
	logger       *slog.Logger
	unsupported  atomic.Bool // whether the store has said that it cannot keep one after all
}

func (l *attemptLog) isKept() bool { return l.store != nil && !l.unsupported.Load() }

// isRedelivered reports whether msg may have a record.
func isRedelivered(msg *driver.Message) bool { return msg.Attempt > 1 || msg.Dead }

// probe finds out whether the store keeps a log, before a message depends on the answer.
func (l *attemptLog) probe(ctx context.Context) {
	if l.isKept() {
		_, err := l.store.Attempts(ctx, l.scope, l.queue, "")
		_ = l.unlessUnsupported(ctx, err) // any other error comes again with the first message
	}
}

func (l *attemptLog) unlessUnsupported(ctx context.Context, err error) error {
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if !l.unsupported.Swap(true) {
		l.logger.WarnContext(ctx, "the store keeps no log of attempts, so a crash costs each fetched message one",
			"error", errorText(err))
	}
	return nil
}

// load returns the history of msg.
func (l *attemptLog) load(ctx context.Context, msg *driver.Message) (history, error) {
	if !isRedelivered(msg) || !l.isKept() {
		return brokersHistory(msg, l.maxRetries), nil
	}
	var record driver.Attempts
	err := l.retrier.throughOutage(ctx, "read a message's attempts", func() (err error) {
		record, err = l.store.Attempts(ctx, l.scope, l.queue, msg.ID)
		return l.unlessUnsupported(ctx, err)
	})
	if !l.isKept() {
		return brokersHistory(msg, l.maxRetries), nil
	}
	return recordedHistory(msg, record, l.maxRetries), err
}

// save records the history of msg, and whether its handler is about to run.
func (l *attemptLog) save(ctx context.Context, msg *driver.Message, h history, running bool) error {
	if !l.isKept() {
		return nil
	}
	return l.retrier.throughOutage(ctx, "record a message's attempts", func() error {
		err := l.store.RecordAttempts(ctx, l.scope, l.queue, msg.ID, h.record(msg, running))
		return l.unlessUnsupported(ctx, err)
	})
}

// forgetAcked deletes the records of the messages that have been acked.
func (l *attemptLog) forgetAcked(ctx context.Context, settlements []driver.Settlement) {
	var ids []string
	for _, s := range settlements {
		if s.Action == driver.Ack && isRedelivered(s.Message) {
			ids = append(ids, s.Message.ID)
		}
	}
	if len(ids) == 0 || !l.isKept() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for part := range slices.Chunk(ids, driver.MaxBatchCount) {
		// The store deletes in the end what is left behind here.
		if err := l.store.ForgetAttempts(ctx, l.scope, l.queue, part); l.unlessUnsupported(ctx, err) != nil {
			l.logger.WarnContext(ctx, "cannot delete the attempts of acked messages", "error", errorText(err))
		}
	}
}
