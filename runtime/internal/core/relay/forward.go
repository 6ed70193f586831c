package relay

import (
	"errors"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/batches"
	"github.com/qgen-go/qgen/runtime/internal/core/deadletter"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// sendBackoff gives the time that a message stays in the outbox after a send has failed.
var sendBackoff = backoff.Policy{Initial: 250 * time.Millisecond, Factor: 2, Max: 30 * time.Second, Jitter: 0.2}

// triesBeforeReport is the number of failed sends after which an outage of the broker is reported.
// With sendBackoff, they take about a minute.
const triesBeforeReport = 9

// A Forwarder sends messages from the outbox to the broker, and decides how each is settled in the outbox.
type Forwarder struct {
	Broker      *Breaker
	Route       driver.Route
	DeadLetters deadletter.Writer
	// OnDeadLetter is called after a dead letter of the given queue has been stored.
	OnDeadLetter func(queue string)
	Phases       shutdown.Phases
	Reporter     *report.Reporter
	Logger       *slog.Logger
}

// forward sends a batch, whose messages may be for several queues, and returns a settlement for each message.
func (f *Forwarder) forward(batch []*driver.Message) []driver.Settlement {
	byQueue := map[driver.Queue][]*driver.Message{}
	for _, msg := range batch {
		byQueue[msg.Queue] = append(byQueue[msg.Queue], msg)
	}
	var settlements []driver.Settlement
	for q, msgs := range byQueue {
		settlements = append(settlements, f.forwardToQueue(q, msgs)...)
	}
	return settlements
}

func (f *Forwarder) forwardToQueue(q driver.Queue, msgs []*driver.Message) []driver.Settlement {
	settlements := make([]driver.Settlement, len(msgs))
	var failed, mostTries int
	var lastErr error
	for i, err := range f.sendEach(q, msgs) {
		msg := msgs[i]
		if err == nil || (errors.Is(err, driver.ErrRejected) && f.storeDeadLetter(msg, err)) {
			settlements[i] = driver.Settlement{Message: msg, Action: driver.Ack}
			continue
		}
		settlements[i] = driver.Settlement{
			Message: msg,
			Action:  driver.Retry,
			Delay:   sendBackoff.Delay(msg.Attempt),
			Error:   errtext.Of(err),
		}
		failed++
		mostTries = max(mostTries, msg.Attempt)
		lastErr = err
	}

	if failed > 0 {
		ctx := f.Phases.Abort
		f.Logger.WarnContext(ctx, "cannot relay messages; they stay in the outbox",
			"queue", q.Name, "count", failed, "error", errtext.Of(lastErr))
		if report.NeedsPerson(lastErr) || mostTries >= triesBeforeReport {
			f.Reporter.Report(ctx, "relay messages to "+q.Name, lastErr)
		}
	}
	return settlements
}

// sendEach sends msgs, and returns an error or nil for each. If one message may have made a batch fail, it
// sends the rest one by one, so that a bad message holds up no other.
func (f *Forwarder) sendEach(q driver.Queue, msgs []*driver.Message) []error {
	ctx := f.Phases.Abort
	outgoing := make([]driver.Outgoing, len(msgs))
	for i, msg := range msgs {
		outgoing[i] = driver.Outgoing{ID: msg.ID, Body: msg.Body, Header: msg.Header}
	}

	errs := make([]error, len(msgs))
	sent, err := batches.Send(ctx, f.Broker, q, outgoing)
	for i := sent; i < len(msgs); i++ {
		failsEveryMessage := errors.Is(err, driver.ErrUnavailable) || errors.Is(err, driver.ErrMisconfigured)
		if len(msgs) > 1 && !failsEveryMessage {
			err = f.Broker.Send(ctx, q, outgoing[i:i+1])
		}
		errs[i] = err
	}
	return errs
}

// storeDeadLetter stores a message that the broker has rejected, and reports whether that has worked.
func (f *Forwarder) storeDeadLetter(msg *driver.Message, cause error) bool {
	ctx := f.Phases.Final
	letter := driver.DeadLetter{
		Scope:     f.Route.Scope,
		Queue:     msg.Queue.Name,
		Attempts:  msg.Attempt,
		Reason:    protocol.ReasonUndeliverable,
		LastError: errtext.Of(cause),
	}
	if !f.DeadLetters.Write(ctx, msg, letter, driver.Origin{Queue: msg.Queue, Route: f.Route}) {
		return false
	}
	f.Logger.ErrorContext(ctx, "stored a dead letter",
		"queue", letter.Queue, "id", msg.ID, "reason", string(letter.Reason), "error", letter.LastError)
	f.OnDeadLetter(letter.Queue)
	return true
}
