package runtime

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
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

// save records the history of msg.
func (l *attemptLog) save(ctx context.Context, msg *driver.Message, h history, state runState) error {
	if !l.isKept() {
		return nil
	}
	return l.retrier.throughOutage(ctx, "record a message's attempts", func() error {
		err := l.store.RecordAttempts(ctx, l.scope, l.queue, msg.ID, h.record(msg, state))
		return l.unlessUnsupported(ctx, err)
	})
}

// A runRecord keeps the log up to date with one delivery's run. Its methods are safe for concurrent use.
type runRecord struct {
	log *attemptLog
	msg *driver.Message

	mu       sync.Mutex
	history  history
	open     bool // whether the log may say that the handler is running
	notAlone bool
}

// start records that the handler is about to run, unless its mode is plain.
func (r *runRecord) start(ctx context.Context, h history) error {
	if h.mode() == runPlain {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history, r.open = h, true
	if r.notAlone {
		return r.log.save(ctx, r.msg, h, runningBesideOthers)
	}
	return r.log.save(ctx, r.msg, h, running)
}

// markNotAlone records that a crash from now on may be another handler's doing.
func (r *runRecord) markNotAlone(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open && !r.notAlone {
		_ = r.log.save(ctx, r.msg, r.history, runningBesideOthers) // the error has been reported
	}
	r.notAlone = true
}

// retry records the history for the next delivery. If that fails, the error has been reported, and
// the message gets an attempt more.
func (r *runRecord) retry(ctx context.Context, next history) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = false
	_ = r.log.save(ctx, r.msg, next, notRunning)
}

// end closes the record. Unless the message is acked, the next delivery would take an open one for a crash.
func (r *runRecord) end(ctx context.Context, acked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open && !acked {
		_ = r.log.save(ctx, r.msg, r.history, notRunning) // the error has been reported
	}
	r.open, r.notAlone = false, false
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
