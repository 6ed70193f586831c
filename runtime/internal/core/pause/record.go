package pause

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
)

var causes = []driver.PauseCause{driver.PausedByOperator, driver.PausedByThrottle, driver.PausedByBreaker}

// A record is a [driver.Pause] as it was read at one moment, with its State decoded.
type record struct {
	driver.Pause
	state state
	now   time.Time // that moment, on the store's clock
}

// A state is the JSON in [driver.Pause.State]. The zero value is stored as an empty text.
type state struct {
	// RetentionReported says that this pause has been reported for nearing the broker's retention.
	RetentionReported bool `json:"retention_reported,omitempty"`

	// The other fields are a breaker's.

	// Failures is the number of attempts that have failed in a row.
	Failures int `json:"failures,omitempty"`
	// Keys has a hash for each key that has failed in these attempts or in a probe, the latest last.
	Keys []string `json:"keys,omitempty"`
	// SinceNewKey is how many of the last Keys have failed since a key was added, that one included.
	SinceNewKey int `json:"since_new_key,omitempty"`
	// Prober is the token of the process that has leased the probe.
	Prober string `json:"prober,omitempty"`
	// PassedOverAt is when a pushed message was refused as the next probe, because it had the last key.
	PassedOverAt time.Time `json:"passed_over_at,omitzero"`
}

func (r record) inForce() bool { return r.InForce(r.now) }

// begin starts a new pause, which has no end so far.
func (r *record) begin() {
	r.Since, r.Until = r.now, time.Time{}
	r.state.RetentionReported = false
}

// end ends the pause.
func (r *record) end() {
	r.Until, r.NextProbe, r.state = r.now, time.Time{}, state{}
}

// recordIn returns the queue's record for a cause. If the store has none, that is a record without a version.
func (g *Gate) recordIn(found driver.Pauses, cause driver.PauseCause) record {
	r := record{Pause: driver.Pause{Scope: g.watcher.scope, Queue: g.config.Queue, Cause: cause}, now: found.Now}
	i := slices.IndexFunc(found.Records, func(p driver.Pause) bool { return p.Queue == r.Queue && p.Cause == cause })
	if i >= 0 {
		r.Pause = found.Records[i]
	}
	if r.State != "" && json.Unmarshal([]byte(r.State), &r.state) != nil {
		r.state = state{} // A breaker can do without its state: it counts again, and its probe is due as before.
	}
	return r
}

func (s state) encode() string {
	text, _ := json.Marshal(s) // No field has a type or a value that could fail.
	if string(text) == "{}" {
		return ""
	}
	return string(text)
}

// An edit changes a record, and reports whether it has. It is called again if another process has written the
// record meanwhile, so it must set all of its results in each call.
type edit func(*record) (changed bool)

// A pendingEdit is an edit that waits to be written.
type pendingEdit struct {
	edit    edit
	written bool // guarded by the gate's writeLock
}

// update applies an edit to the queue's record for a cause. The edits that wait meanwhile are then written
// together, so that handlers which fail in great numbers do not each wait for a write of their own.
func (g *Gate) update(ctx context.Context, cause driver.PauseCause, e edit) error {
	own := &pendingEdit{edit: e}
	g.mu.Lock()
	g.pending[cause] = append(g.pending[cause], own)
	g.mu.Unlock()

	g.writeLock <- struct{}{}
	defer func() { <-g.writeLock }()
	if own.written {
		return nil
	}

	g.mu.Lock()
	batch := slices.Clone(g.pending[cause])
	g.mu.Unlock()
	err := g.write(ctx, cause, batch)
	if err == nil {
		for _, p := range batch {
			p.written = true
		}
	}

	// After an error, the other edits stay pending, and each of their callers makes a try of its own.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending[cause] = slices.DeleteFunc(g.pending[cause], func(p *pendingEdit) bool { return p.written || p == own })
	return err
}

// write reads a record, applies edits to it and writes it back, until no other process has written it in between.
// It waits out an outage of the store. An error that it returns has been reported, unless ctx has ended.
func (g *Gate) write(ctx context.Context, cause driver.PauseCause, edits []*pendingEdit) error {
	version := rand.Text()
	return g.config.Retrier.Do(ctx, "record a pause", func() error {
		for {
			found, err := g.watcher.look(ctx)
			if err != nil {
				return err
			}
			r := g.recordIn(found, cause)
			if r.Version == version {
				return nil // The last write has arrived, and only its answer was lost.
			}

			changed := false
			for _, p := range edits {
				changed = p.edit(&r) || changed
			}
			if !changed {
				return nil
			}
			if swapped, err := g.swap(ctx, r, version); swapped || err != nil {
				return err
			}
		}
	})
}

// swap stores r under a new version, unless the record has changed since it was read.
func (g *Gate) swap(ctx context.Context, r record, version string) (bool, error) {
	replaces := r.Version
	r.Version, r.State = version, r.state.encode()
	swapped, err := g.watcher.store.SwapPause(ctx, r.Pause, replaces)
	if errors.Is(err, driver.ErrRejected) {
		r.Reason = errtext.ASCII(r.Reason) // The store may be unable to keep the text as it is.
		swapped, err = g.watcher.store.SwapPause(ctx, r.Pause, replaces)
	}
	if swapped && err == nil {
		g.observe(g.watcher.lastEvent.Add(1), r)
	}
	return swapped, err
}
