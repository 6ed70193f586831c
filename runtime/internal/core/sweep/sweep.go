// Package sweep is the background service that enforces keep_claims, by deleting old claims. The store keeps those
// that a waiting duplicate may need, as [driver.Claims] says.
package sweep

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// stepPause is the time between two steps while there are claims to delete. Each step deletes only a
	// few, and the pause leaves the database to others in between.
	stepPause = 20 * time.Millisecond
	// maxIdlePause is the longest time between two steps that find nothing.
	maxIdlePause = 10 * time.Minute
)

// A Sweeper deletes the old claims of one queue.
type Sweeper struct {
	Store        driver.Claims
	Scope, Queue string
	Keep         time.Duration // how long a claim stays once it is done; if it is zero, the sweeper does nothing
	Reporter     *report.Reporter
}

// Run sweeps until ctx ends.
func (s Sweeper) Run(ctx context.Context) {
	for s.Keep > 0 && ctx.Err() == nil {
		if err := s.sweepRound(ctx); err != nil && ctx.Err() == nil {
			s.Reporter.WarnOrReport(ctx, "sweep claims", err)
		}
		wait.Sleep(ctx, min(s.Keep/10, maxIdlePause))
	}
}

// sweepRound sweeps in steps until one finds nothing.
func (s Sweeper) sweepRound(ctx context.Context) error {
	for {
		deleted, err := s.Store.Sweep(ctx, s.Scope, s.Queue, s.Keep)
		if deleted == 0 || err != nil || !wait.Sleep(ctx, stepPause) {
			return err
		}
	}
}

// Drain sweeps without pauses until no old claim is left, or the store fails.
func (s Sweeper) Drain(ctx context.Context) error {
	for s.Keep > 0 {
		deleted, err := s.Store.Sweep(ctx, s.Scope, s.Queue, s.Keep)
		if deleted == 0 || err != nil {
			return err
		}
	}
	return nil
}
