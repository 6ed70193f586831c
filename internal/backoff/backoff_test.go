package backoff

import (
	"testing"
	"time"
)

func TestWindowAddsTheLongestDelays(t *testing.T) {
	policy := Policy{Initial: time.Second, Factor: 2, Max: 5 * time.Second, Jitter: 0.5}
	for maxRetries, seconds := range []int{0, 1, 1 + 2, 1 + 2 + 4, 1 + 2 + 4 + 5} {
		want := time.Duration(seconds) * time.Second
		if got := policy.Window(maxRetries); got != want {
			t.Errorf("%d retries: got %v, want %v", maxRetries, got, want)
		}
	}
}
