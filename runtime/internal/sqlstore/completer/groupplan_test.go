package completer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// trace follows a plan for the given number of bids. It returns the steps: "S" for a savepoint, and the
// index of each bid whose work runs, with "!" if that fails.
func trace(bids int, careful bool, failing ...int) string {
	plan := groupPlan{needsSavepoint: true}
	for bid := range bids {
		plan.untried = append(plan.untried, bid)
	}

	var steps []string
	for {
		bid, ok := plan.next(true)
		if !ok {
			return strings.Join(steps, " ")
		}
		if plan.needsSavepoint {
			steps = append(steps, "S")
			plan.saved()
		}
		if slices.Contains(failing, bid) {
			steps = append(steps, fmt.Sprint(bid, "!"))
			plan.rolledBack()
		} else {
			steps = append(steps, fmt.Sprint(bid))
			plan.succeeded(bid, careful)
		}
	}
}

func TestWhenAGroupTakesSavepointsAndRepeatsWork(t *testing.T) {
	for name, tc := range map[string]struct{ got, want string }{
		"no failure":               {trace(3, false), "S 0 1 2"},
		"the first fails":          {trace(3, false, 0), "S 0! 1 2"},
		"no work runs three times": {trace(5, false, 2, 4), "S 0 1 2! 0 1 S 3 4! 3"},
		"after a recent failure":   {trace(18, true), "S 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 S 16 17"},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %s, want %s", name, tc.got, tc.want)
		}
	}
}

func TestUndoneWorkRunsAgainEvenIfNoNewWorkMayStart(t *testing.T) {
	plan := groupPlan{redo: []int{0}, untried: []int{2}}
	if bid, ok := plan.next(false); bid != 0 || !ok {
		t.Errorf("got %d, %v; want the undone work", bid, ok)
	}
	if bid, ok := plan.next(false); ok {
		t.Errorf("the new work %d has started", bid)
	}
}
