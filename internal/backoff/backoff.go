// Package backoff computes the delays between retries, for the generator and the runtime alike.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Policy describes an exponential back-off.
type Policy struct {
	Initial time.Duration // the delay after the first attempt
	Factor  float64       // by which the delay grows with each further attempt
	Max     time.Duration // the longest delay
	Jitter  float64       // the greatest share of a delay that is taken off at random
}

// Delay returns the delay after the given attempt. The first attempt has the number 1.
func (p Policy) Delay(attempt int) time.Duration {
	if p.Initial <= 0 {
		return 0
	}
	growth := math.Pow(p.Factor, float64(max(attempt, 1)-1))
	delay := min(float64(p.Initial)*growth, float64(p.Max))
	return time.Duration(delay * (1 - p.Jitter*rand.Float64()))
}

// Window returns the longest time that a message can spend waiting for the given number of retries.
func (p Policy) Window(maxRetries int) time.Duration {
	p.Jitter = 0 // Jitter only shortens a delay.
	var total time.Duration
	for attempt := 1; attempt <= maxRetries; attempt++ {
		total += min(p.Delay(attempt), driver.MaxDelay)
	}
	return total
}
