package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
)

const (
	// maxWatchPause is the longest time between two checks of the inbox, while those are fast.
	maxWatchPause = 2 * time.Second
	// pausePerRepair is the least pause after a repair, as a multiple of the time that it took, up to maxRepairPause.
	// On PostgreSQL a repair reads the dead rows of all keys, which pile up while an old snapshot is held.
	pausePerRepair = 9
	maxRepairPause = 30 * time.Second
	// leasesBeforeGapReport is how many leases a gap lasts before it is reported. A crash of a relay or of a
	// consumer keeps a message away for one lease, and both may happen to the same message.
	leasesBeforeGapReport = 3
)

// watch repairs the inbox and reports its gaps, until ctx ends.
func (k *Keeper) watch(ctx context.Context) {
	var lastReport, nextRepair time.Time
	// With a ticker, the inboxes of one Run stay in step, and a store can check them together.
	ticker := time.NewTicker(min(k.Lease/2, maxWatchPause))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !time.Now().Before(nextRepair) {
			nextRepair = k.repair(ctx)
		}
		// The inbox returns each gap only once, so ask only when the reporter would pass it on.
		if time.Since(lastReport) > report.Interval && k.reportGaps(ctx) {
			lastReport = time.Now()
		}
	}
}

// repair repairs the inbox, and returns the earliest time at which to do so again.
func (k *Keeper) repair(ctx context.Context) (next time.Time) {
	began := time.Now()
	if err := k.Inbox.Repair(ctx); err != nil {
		if ctx.Err() == nil {
			k.Reporter.WarnOrReport(ctx, "check the order keys", err)
		}
		return began
	}
	return time.Now().Add(min(pausePerRepair*time.Since(began), maxRepairPause))
}

// reportGaps reports the gaps that have lasted too long, and returns whether there were any.
func (k *Keeper) reportGaps(ctx context.Context) bool {
	gaps, err := k.Inbox.NewGaps(ctx, leasesBeforeGapReport*k.Lease)
	if err != nil && ctx.Err() == nil {
		k.Reporter.WarnOrReport(ctx, "look for missing messages", err)
	}
	if len(gaps) == 0 {
		return false
	}
	k.Reporter.Report(ctx, "go on in order", gapError(gaps))
	return true
}

func gapError(gaps []driver.Gap) error {
	others := ""
	if len(gaps) > 1 {
		others = fmt.Sprintf(" (gaps in other keys: %d)", len(gaps)-1)
	}
	return fmt.Errorf("message %d of the order key %s has not arrived, and later ones wait for it%s; "+
		"`qgenctl order list` shows the gaps; if the message is neither in its sender's outbox nor on its way, "+
		"`qgenctl order skip` gives up on it",
		gaps[0].Number, gaps[0].OrderKey, others)
}
