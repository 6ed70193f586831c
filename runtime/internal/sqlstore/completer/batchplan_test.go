package completer

import (
	"slices"
	"testing"
)

func TestBatchPlanFindsEachBadBidWithFewCalls(t *testing.T) {
	for _, test := range []struct {
		name     string
		isBad    func(bid int) bool
		maxCalls int
	}{
		{"the first", func(bid int) bool { return bid == 0 }, 22},
		{"one in the middle", func(bid int) bool { return bid == 617 }, 15},
		{"the last", func(bid int) bool { return bid == 999 }, 15},
		{"one in a hundred", func(bid int) bool { return bid%100 == 37 }, 100},
		{"all", func(int) bool { return true }, 1010},
	} {
		t.Run(test.name, func(t *testing.T) {
			var plan batchPlan
			for bid := range 1000 {
				plan.untried = append(plan.untried, bid)
			}
			all := slices.Clone(plan.untried)

			var decided []int
			calls := 0
			for part := plan.next(); len(part) > 0; part = plan.next() {
				calls++
				fails := slices.ContainsFunc(part, test.isBad)
				if !fails || len(part) == 1 {
					decided = append(decided, part...)
				}
				if fails {
					plan.failed(part)
				} else {
					plan.succeeded(part)
				}
			}
			if !slices.Equal(decided, all) {
				t.Errorf("the bids were not decided once each and in order: %v", decided)
			}
			if calls > test.maxCalls {
				t.Errorf("%d calls, want at most %d", calls, test.maxCalls)
			}
		})
	}
}
