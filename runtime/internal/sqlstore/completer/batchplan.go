package completer

// A batchPlan chooses the parts in which a batch runs once a call has failed. It keeps the order of the bids.
//
// It halves a part that has failed until one bid fails alone. It then goes on with parts that are as long as the
// distance between such bids has been so far. So one bad bid in 1,000 takes 10 to 20 calls, and a batch of which
// all are bad takes about one call for each.
type batchPlan struct {
	untried  []int // the bids that have neither succeeded nor failed alone
	suspects int   // how many of the first untried bids are the rest of a part that has failed

	decided, failures int // how many bids have left untried, and how many of those have failed
}

// next returns the next part, which is empty when no bid is left.
func (p *batchPlan) next() []int {
	size := len(p.untried)
	switch {
	case p.suspects > 0:
		size = (p.suspects + 1) / 2
	case p.failures > 0:
		size = min(size, max(p.decided/p.failures, 1))
	}
	return p.untried[:size:size]
}

// succeeded records that the call for the first untried bids has succeeded.
func (p *batchPlan) succeeded(part []int) {
	p.untried = p.untried[len(part):]
	p.suspects = max(p.suspects-len(part), 0)
	p.decided += len(part)
}

// failed records that the call for the first untried bids has failed.
func (p *batchPlan) failed(part []int) {
	if len(part) > 1 {
		p.suspects = len(part)
		return
	}
	p.untried = p.untried[1:]
	p.suspects = 0
	p.decided++
	p.failures++
}
