package drivertest_test

import (
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// pauseMethods are the fields of an adapter for [driver.PauseKeeper]. Each is nil unless a fault sets it.
type pauseMethods struct {
	pauses    func(_ ctx, scope string) (driver.Pauses, error)
	swapPause func(_ ctx, _ driver.Pause, replaces string) (bool, error)
}

func (a *adapter) CheckPauses() error { return nil }

func (a *adapter) Pauses(c ctx, scope string) (driver.Pauses, error) {
	if a.pauses != nil {
		return a.pauses(c, scope)
	}
	return a.db.Pauses(c, scope)
}

func (a *adapter) SwapPause(c ctx, p driver.Pause, replaces string) (bool, error) {
	if a.swapPause != nil {
		return a.swapPause(c, p, replaces)
	}
	return a.db.SwapPause(c, p, replaces)
}

var pauseFaults = contract{
	"The store keeps one record for each scope, queue and cause.": {
		{"shares a record between causes", "pauses/each", "was refused",
			editPause(func(p *driver.Pause) { p.Cause = driver.PausedByOperator })},
		{"ignores the case of a scope", "pauses/each", "of a similar scope", func(a *adapter) {
			a.pauses = func(c ctx, scope string) (driver.Pauses, error) {
				return a.db.Pauses(c, strings.ToLower(scope))
			}
		}},
	},
	"Pauses returns all records of a scope, also those of pauses that have ended.": {
		{"omits an ended pause", "pauses/each", "the records of a scope", editPauses(func(all *driver.Pauses) {
			all.Records = slices.DeleteFunc(all.Records, func(p driver.Pause) bool { return !p.Until.IsZero() })
		})},
	},
	"It is set even if there are no records.": {
		{"has no time without a record", "pauses/each", "the store's clock shows", editPauses(func(all *driver.Pauses) {
			if len(all.Records) == 0 {
				all.Now = time.Time{}
			}
		})},
	},
	"The store must keep them to the millisecond, and must keep a zero time zero.": {
		{"keeps whole seconds", "pauses/each", "the records of a scope",
			editPause(func(p *driver.Pause) { p.Since = p.Since.Truncate(time.Second) })},
		{"returns 1970 for no time", "pauses/each", "the records of a scope", editPauses(func(all *driver.Pauses) {
			for i, p := range all.Records {
				all.Records[i].Until = time.UnixMilli(max(p.Until.UnixMilli(), 0))
			}
		})},
	},
	"Of several calls that replace the same version, at most one may succeed.": {
		{"ignores the version", "pauses/one call", "version", func(a *adapter) {
			a.swapPause = func(c ctx, p driver.Pause, replaces string) (bool, error) {
				if found, _ := a.db.Pauses(c, p.Scope); len(found.Records) > 0 {
					replaces = found.Records[0].Version
				}
				return a.db.SwapPause(c, p, replaces)
			}
		}},
	},
}

// editPause returns a fault that changes each record before it is stored.
func editPause(edit func(*driver.Pause)) func(*adapter) {
	return func(a *adapter) {
		a.swapPause = func(c ctx, p driver.Pause, replaces string) (bool, error) {
			edit(&p)
			return a.db.SwapPause(c, p, replaces)
		}
	}
}

// editPauses returns a fault that changes what Pauses returns.
func editPauses(edit func(*driver.Pauses)) func(*adapter) {
	return func(a *adapter) {
		a.pauses = func(c ctx, scope string) (driver.Pauses, error) {
			found, err := a.db.Pauses(c, scope)
			edit(&found)
			return found, err
		}
	}
}
