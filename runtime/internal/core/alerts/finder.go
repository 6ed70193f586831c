package alerts

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// A Finder wakes the alerters of one process for the alerts that they have not been told of: those whose hook has
// failed, and those that another process has left unfinished. It asks the store once for all queues.
type Finder struct {
	Store driver.DeadLetters
	Scope string
	Lease time.Duration

	byQueue map[string]*Alerter
	others  []*Alerter
}

// AddQueue adds the alerter of one queue. Call it before Run.
func (f *Finder) AddQueue(queue string, a *Alerter) {
	if f.byQueue == nil {
		f.byQueue = map[string]*Alerter{}
	}
	f.byQueue[queue] = a
}

// Add adds an alerter that finds its queues itself, and is woken each time. Call it before Run.
func (f *Finder) Add(a *Alerter) { f.others = append(f.others, a) }

// Run looks twice in each lease, until ctx ends.
func (f *Finder) Run(ctx context.Context) {
	for wait.Sleep(ctx, f.Lease/2) {
		for _, a := range f.others {
			a.Notify()
		}
		for _, queue := range f.queuesToWake(ctx) {
			if a := f.byQueue[queue]; a != nil {
				a.Notify()
			}
		}
	}
}

// queuesToWake returns the queues that may have an alert due. After an error that is all of them, so that each
// alerter asks for itself, and reports what it meets.
func (f *Finder) queuesToWake(ctx context.Context) []string {
	all := slices.Sorted(maps.Keys(f.byQueue))
	store, ok := f.Store.(driver.AlertFinder)
	if !ok || len(all) < 2 {
		return all
	}
	ctx, cancel := context.WithTimeout(ctx, f.Lease/2)
	defer cancel()
	due, err := store.FindAlerts(ctx, f.Scope, all)
	if err != nil {
		return all
	}
	return due
}
