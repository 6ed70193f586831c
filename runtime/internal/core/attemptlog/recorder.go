package attemptlog

import (
	"context"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// A Recorder keeps the log up to date during one delivery. Its methods are safe for concurrent use.
//
// Only Start returns an error. If another write fails, the error has been reported, and the next delivery
// takes the missing result for a crash, which at first costs no attempt.
type Recorder struct {
	Log     *Log
	Message *driver.Message

	mu       sync.Mutex
	history  protocol.History
	running  bool // whether the log may say that the handler is running
	notAlone bool // whether NotAlone has been called for the present run
}

// Start records that the handler is about to run. It writes nothing for a normal run.
func (r *Recorder) Start(ctx context.Context, history protocol.History) error {
	if history.Mode() == protocol.RunNormal {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = history
	r.running = true

	state := protocol.Running
	if r.notAlone {
		state = protocol.RunningBesideOthers
	}
	return r.Log.save(ctx, r.Message, history, state)
}

// NotAlone records that other handlers run too, so that a crash from now on is not held against this
// message. It may be called before Start.
func (r *Recorder) NotAlone(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running && !r.notAlone {
		_ = r.Log.save(ctx, r.Message, r.history, protocol.RunningBesideOthers)
	}
	r.notAlone = true
}

// Retry records the history that the next delivery starts from.
func (r *Recorder) Retry(ctx context.Context, next protocol.History) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
	_ = r.Log.save(ctx, r.Message, next, protocol.NotRunning)
}

// Snooze records the history that the next delivery starts from, if the message is handed back after a run that
// has spent no attempt. It writes nothing if that delivery will count as the first.
func (r *Recorder) Snooze(ctx context.Context, next protocol.History) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
	switch {
	case !r.Message.FreeHandBack:
		_ = r.Log.save(ctx, r.Message, next, protocol.NotRunning)
	case protocol.IsRedelivered(r.Message):
		r.Log.RecordBefore(ctx, r.Message, next) // The next delivery will have the number of this one.
	}
}

// End records that the run is over, so that the next delivery does not take it for a crash.
// It writes nothing for a message that is acked, whose record [Log.ForgetAcked] deletes.
func (r *Recorder) End(ctx context.Context, acked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running && !acked {
		_ = r.Log.save(ctx, r.Message, r.history, protocol.NotRunning)
	}
	r.running = false
	r.notAlone = false
}
