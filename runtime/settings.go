package runtime

import (
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
)

// Settings are the consumer settings of a spec. Generated code fills them in, with the spec's defaults
// already applied. Each comment starts with the key in the spec.
type Settings struct {
	MaxRetries        int           // max_retries
	Backoff           Backoff       // backoff, or retry_delay
	Timeout           time.Duration // timeout
	MaxBatchSize      int           // max_batch_size
	MaxBatchTimeout   time.Duration // max_batch_timeout
	MaxConcurrency    int           // max_concurrency; 0 for no limit
	RateInterval      time.Duration // rate_limit, as the time between the starts of two handlers; 0 for no limit
	KeepClaims        time.Duration // keep_claims; 0 for ever
	DeadLetterQueue   string        // dead_letter_queue, the broker's own; empty for the default name
	HoldInDoubt       bool          // in_doubt: hold
	DropPermanent     bool          // on_permanent: drop
	IgnoreUnknownTags bool          // unknown_tag: ignore
	GroupCommit       bool          // group_commit

	ContinueAfterDeadLetter bool // after_dead_letter: continue

	Breaker  Breaker  // breaker; the zero value for none
	Schedule Schedule // the queue's schedule; nil for none
}

// workers returns how many of the queue's handlers may run at once in this process.
func (s Settings) workers(cfg Config) int {
	if s.MaxConcurrency > 0 {
		return min(cfg.Workers, s.MaxConcurrency)
	}
	return cfg.Workers
}

// A Breaker pauses a queue whose handler keeps failing, until a probe succeeds.
type Breaker struct {
	Failures int           // how many attempts must fail in a row, on at least half as many keys
	Pause    time.Duration // the time before each probe
}

// A Backoff gives the delay between attempts.
type Backoff struct {
	Initial time.Duration // the delay after the first attempt
	Factor  float64       // by which the delay grows with each further attempt
	Max     time.Duration // the longest delay
	Jitter  float64       // the greatest share of a delay that is taken off at random
}

// Delay returns the delay after the given attempt. The first attempt has the number 1.
func (b Backoff) Delay(attempt int) time.Duration { return backoff.Policy(b).Delay(attempt) }
