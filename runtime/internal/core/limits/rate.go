package limits

import (
	"context"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// Rate enforces rate_limit. The store gives out turns that are an interval apart, and each handler starts at
// its turn. Use it through a [Limiter].
type Rate struct {
	Store        driver.Limits
	Scope, Queue string
	Interval     time.Duration
	// Pushed says that a platform pushes the messages. It gives each batch only until its context's deadline.
	Pushed  bool
	Retrier *outage.Retrier

	// nextLateTurn is when the next message that is handed back should come again. It is zero until a turn
	// has come after the deadline.
	nextLateTurn time.Time
}

// A TurnTooLateError says that a pushed message's turn comes only after the deadline of its batch.
type TurnTooLateError struct {
	Wait time.Duration // until the message should come again
}

func (e TurnTooLateError) Error() string { return fmt.Sprintf("the next turn is in %v", e.Wait) }

// waitForTurn returns when a handler may start.
func (r *Rate) waitForTurn(ctx context.Context) error {
	for {
		var untilTurn time.Duration
		var taken bool
		err := r.Retrier.Do(ctx, "take a turn", func() (err error) {
			untilTurn, taken, err = r.Store.TakeTurn(ctx, r.Scope, r.Queue, r.Interval)
			return err
		})
		if err != nil {
			return err
		}

		if deadline, ok := ctx.Deadline(); ok && r.Pushed && time.Until(deadline) < untilTurn {
			r.nextLateTurn = time.Now().Add(untilTurn)
			return r.planLaterTurn()
		}
		if !wait.Sleep(ctx, untilTurn) {
			return ctx.Err()
		}
		if taken {
			return nil
		}
	}
}

// isPastDeadline reports whether all further turns come after the deadline.
func (r *Rate) isPastDeadline() bool { return !r.nextLateTurn.IsZero() }

// planLaterTurn returns the error for a message that has to be handed back. Each such message is told to
// wait an interval longer than the one before, so that they do not all come again at once.
func (r *Rate) planLaterTurn() error {
	untilTurn := min(max(time.Until(r.nextLateTurn), 0), driver.MaxDelay)
	r.nextLateTurn = r.nextLateTurn.Add(r.Interval)
	return TurnTooLateError{Wait: untilTurn}
}
