package drivertest

import (
	"strings"
	"testing"
	"time"
)

// RunOne runs the only test whose name starts with prefix. Its waits end after giveUp.
func RunOne(t *testing.T, prefix string, p Pair, giveUp time.Duration) {
	t.Helper()
	var found []func(*rig)
	for name, test := range allTests() {
		if strings.HasPrefix(name, prefix) {
			found = append(found, test)
		}
	}
	if len(found) != 1 {
		t.Fatalf("the names of %d tests start with %q", len(found), prefix)
	}
	r := newRig(t, p)
	r.giveUp = giveUp
	found[0](r)
}
