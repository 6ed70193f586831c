package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Pause is one cause for which the consumers of a queue in one scope start no work.
type Pause struct {
	Scope, Queue string
	Cause        driver.PauseCause
	Since        time.Time
	// Until is when a throttle ends. It is zero for the other causes.
	Until time.Time
	// NextProbe is when a breaker next lets a message through. It is zero for the other causes.
	NextProbe time.Time
	// Reason is the operator's note, or the text of the handler's error.
	Reason string
}

// Pauses returns the pauses that are in force, sorted by queue, scope and cause. Tables of version 1 have none.
func (c *Client) Pauses(ctx context.Context) ([]Pause, error) {
	found, err := c.tables.Pauses.List(ctx)
	var pauses []Pause
	for _, p := range found.Records {
		pauses = append(pauses, Pause{
			Scope: p.Scope, Queue: p.Queue, Cause: p.Cause,
			Since: p.Since, Until: p.Until, NextProbe: p.NextProbe, Reason: p.Reason,
		})
	}
	return pauses, err
}

// ConsumerScopes returns the scopes in which a queue has a route, a claim or a pause, sorted. If there is none, the
// queue has not been consumed with this store, or only by a Worker that has had no success yet.
func (c *Client) ConsumerScopes(ctx context.Context, queue string) (scopes []string, _ error) {
	routes, err := c.Routes(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range routes {
		if r.Queue == queue {
			scopes = append(scopes, r.Scope)
		}
	}

	pauses, err := c.Pauses(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range pauses {
		if p.Queue == queue {
			scopes = append(scopes, p.Scope)
		}
	}

	withClaims, err := c.Scopes(ctx)
	if err != nil {
		return nil, err
	}
	for _, scope := range withClaims {
		ids, err := c.tables.Claims.RecentMessageIDs(ctx, scope, queue)
		if err != nil {
			return nil, err
		}
		if len(ids) > 0 {
			scopes = append(scopes, scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), nil
}

// PauseOptions change what [Client.Pause] does.
type PauseOptions struct {
	// Note says why, for the status and the consumers' logs. It is text of at most 1,000 bytes.
	Note string
	// AllowNew accepts a scope that is not among the [Client.ConsumerScopes] of the queue, as before its first deploy.
	AllowNew bool
}

// ErrNoConsumer says that a pause was refused because it would stop nothing, as for a misspelt queue or scope.
var ErrNoConsumer = errors.New("the store knows no such consumer")

const (
	maxNameBytes = 100
	maxNoteBytes = 1000
)

// Pause stops the consumers of a queue in a scope from starting work, until [Client.Resume]. The queue is named as in
// the spec. Pause reports whether the pause is new. One that is in force keeps its start, and its note unless o has
// one.
//
// It does not wait for the consumers, which notice within 2 seconds and let their running handlers finish. For tables
// of version 1, its error matches [errors.ErrUnsupported].
func (c *Client) Pause(ctx context.Context, scope, queue string, o PauseOptions) (isNew bool, _ error) {
	if err := c.checkPausable(scope, queue); err != nil {
		return false, err
	}
	if len(o.Note) > maxNoteBytes || !utf8.ValidString(o.Note) || strings.Contains(o.Note, "\x00") {
		return false, fmt.Errorf("admin: a note must be UTF-8 without NUL, of at most %d bytes", maxNoteBytes)
	}
	if !o.AllowNew {
		scopes, err := c.ConsumerScopes(ctx, queue)
		if err != nil {
			return false, err
		}
		if !slices.Contains(scopes, scope) {
			return false, fmt.Errorf("admin: pause the queue %q in the scope %q: %w", queue, scope, ErrNoConsumer)
		}
	}
	return c.tables.Pauses.Pause(ctx, scope, queue, o.Note)
}

func (c *Client) checkPausable(scope, queue string) error {
	isName := func(s string) bool {
		return len(s) <= maxNameBytes && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
	}
	if queue == "" || !isName(queue) || !isName(scope) {
		return fmt.Errorf("admin: a pause needs a queue and a scope of at most %d bytes of text, and got %q and %q",
			maxNameBytes, queue, scope)
	}
	if err := c.tables.Pauses.CheckPauses(); err != nil {
		return fmt.Errorf("admin: the store cannot keep pauses: %w", err)
	}
	return nil
}

// ResumeOptions name the causes that [Client.Resume] ends besides an operator's pause. Each comes back if handlers go
// on throttling or failing.
type ResumeOptions struct{ Throttle, Breaker bool }

// A Resumed is the result of [Client.Resume].
type Resumed struct {
	Ended     []driver.PauseCause // those that were in force, and are not any longer
	Remaining []Pause             // those that still hold the queue
}

// Resume ends an operator's pause of a queue in a scope. If there is none, that is no error.
func (c *Client) Resume(ctx context.Context, scope, queue string, o ResumeOptions) (r Resumed, _ error) {
	if err := c.checkPausable(scope, queue); err != nil {
		return r, err
	}
	causes := []driver.PauseCause{driver.PausedByOperator}
	if o.Throttle {
		causes = append(causes, driver.PausedByThrottle)
	}
	if o.Breaker {
		causes = append(causes, driver.PausedByBreaker)
	}
	for _, cause := range causes {
		ended, err := c.tables.Pauses.End(ctx, scope, queue, cause)
		if err != nil {
			return r, err
		}
		if ended {
			r.Ended = append(r.Ended, cause)
		}
	}

	pauses, err := c.Pauses(ctx)
	for _, p := range pauses {
		if p.Scope == scope && p.Queue == queue {
			r.Remaining = append(r.Remaining, p)
		}
	}
	return r, err
}
