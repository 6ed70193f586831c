package drivertest

import (
	"strings"
	"testing"
	"time"
)

// RunOne runs the only test whose name starts with prefix. The test gives up each wait after limit.
func RunOne(t *testing.T, prefix string, p Pair, limit time.Duration) {
	t.Helper()
	var found []func(*fixture)
	for name, test := range allTests() {
		if strings.HasPrefix(name, prefix) {
			found = append(found, test)
		}
	}
	if len(found) != 1 {
		t.Fatalf("the names of %d tests start with %q", len(found), prefix)
	}
	f := newFixture(t, p)
	f.maxWait = limit
	found[0](f)
}
