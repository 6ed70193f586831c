package completer

import "slices"

// A groupPlan decides which work of a group runs next, and when a savepoint is taken. Each piece of
// work is named by the index of its bid.
type groupPlan struct {
	untried []int // has not run yet
	redo    []int // has succeeded, and was then undone because later work failed
	unsaved []int // has succeeded since the last savepoint

	needsSavepoint bool // whether to take a savepoint before the next work runs
	isRedo         bool // whether the work that next last returned came from redo
}

// next returns the work to run next. Work that was undone comes first, and runs even if no new work may start.
func (p *groupPlan) next(mayStartNew bool) (bid int, ok bool) {
	p.isRedo = len(p.redo) > 0
	switch {
	case p.isRedo:
		bid = p.redo[0]
		p.redo = p.redo[1:]
	case len(p.untried) > 0 && mayStartNew:
		bid = p.untried[0]
		p.untried = p.untried[1:]
	default:
		return 0, false
	}
	return bid, true
}

// saved records that a savepoint has been taken.
func (p *groupPlan) saved() {
	p.unsaved = nil
	p.needsSavepoint = false
}

// rolledBack records that the transaction has gone back to the last savepoint.
func (p *groupPlan) rolledBack() {
	p.redo = slices.Concat(p.unsaved, p.redo)
	p.unsaved = nil
}

// succeeded records that work has succeeded. If careful is set, savepoints are taken at intervals.
func (p *groupPlan) succeeded(bid int, careful bool) {
	p.unsaved = append(p.unsaved, bid)
	// Work that has run twice is saved, so that the next failure does not make it run a third time.
	redoFinished := p.isRedo && len(p.redo) == 0
	p.needsSavepoint = redoFinished || careful && len(p.unsaved) >= savepointEvery
}
