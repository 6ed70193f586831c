package pause

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"
)

// A Breaker holds the setting breaker. The zero value is for a queue without one.
type Breaker struct {
	Failures int
	Pause    time.Duration
}

const (
	// MaxFailures is the highest [Breaker.Failures]. It bounds the keys in a record.
	MaxFailures = 1000
	// maxProbedKeys is how many keys an open breaker remembers as having failed. Its probes prefer other keys.
	maxProbedKeys = 100
)

func (b Breaker) isSet() bool { return b.Failures > 0 }

// hashKey returns the short name under which a record lists a key.
func hashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// withLast returns keys with key at the end, and nowhere else. It does not change its argument.
func withLast(keys []string, key string) []string {
	others := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k == key })
	return append(others, key)
}

// newest returns the last n keys.
func newest(keys []string, n int) []string { return keys[max(len(keys)-n, 0):] }

// A failure is a failed run of a handler that is no probe.
type failure struct {
	key         string // hashed
	reason      string
	lastAttempt bool // whether it would make the dead letter exhausted
}

// countFailure adds a failure to the record of a closed breaker, and opens the breaker if that is enough.
//
// A failure that is free spends no attempt. The first failure in a row is never free. So messages that fail by
// themselves use up their attempts in the end, however often they open the breaker.
func (b Breaker) countFailure(r *record, f failure) (opened, free bool) {
	s := &r.state
	i := slices.Index(s.Keys, f.key)
	// The key has failed before, and since then the failures have reached a key that is new to them.
	spreading := i >= 0 && i < len(s.Keys)-s.SinceNewKey
	if i < 0 {
		s.SinceNewKey = 1
	} else if spreading {
		s.SinceNewKey++
	}
	s.Keys = withLast(s.Keys, f.key)
	s.Failures++

	if s.Failures < b.Failures || 2*len(s.Keys) < b.Failures {
		// While failures spread, the breaker is about to open, and a dead letter would be one too many.
		return false, f.lastAttempt && spreading
	}
	r.begin()
	r.Reason, r.NextProbe = f.reason, r.now.Add(b.Pause)
	s.Keys, s.SinceNewKey = newest(s.Keys, maxProbedKeys), 0
	return true, s.Failures > 1
}

// probeIsDue reports whether a process may lease the probe of a breaker.
func (r record) probeIsDue() bool { return r.inForce() && !r.now.Before(r.NextProbe) }

// countProbe notes that a probe has run without success, so that the next one waits, and prefers other keys.
func (b Breaker) countProbe(r *record, key string) {
	r.NextProbe = r.now.Add(b.Pause)
	r.state.Keys = newest(withLast(r.state.Keys, key), maxProbedKeys)
	r.state.Prober, r.state.PassedOverAt = "", time.Time{}
}

// rank says how well a key suits a probe. It is 0 for a key that is not known to have failed. For any other it is
// higher, and the more recent the failure, the higher it is.
func (s state) rank(key string) int { return slices.Index(s.Keys, hashKey(key)) + 1 }

// isLastKey reports whether key is the one that has failed last.
func (s state) isLastKey(key string) bool { return len(s.Keys) > 0 && s.rank(key) == len(s.Keys) }

// passOverTime is how long a pushed message with the last key waits for one with another key to be the probe.
func (b Breaker) passOverTime() time.Duration { return min(b.Pause, time.Second) }
