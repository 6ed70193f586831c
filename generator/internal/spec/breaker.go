package spec

import (
	"fmt"
	"reflect"
	"time"

	"github.com/qgen-go/qgen/generator/internal/yamltree"
	"github.com/qgen-go/qgen/internal/duration"
)

// defaultBreaker has the values for the keys that a breaker leaves out. The tags in breakerDoc have the same.
var defaultBreaker = Breaker{Failures: 20, Pause: 30 * time.Second}

// pauseLag is how long a replica can go on starting handlers after another has opened the breaker.
const pauseLag = 2 * time.Second

// A breakerSetting is the value of the key breaker: a mapping, true for a mapping without keys, or false for none.
type breakerSetting struct {
	off bool
	doc breakerDoc
}

func (b *breakerSetting) bind(l *loader, n *yamltree.Node, subject string) bool {
	if n.IsMapping() {
		return l.bindStruct(n, reflect.ValueOf(&b.doc).Elem(), subject)
	}
	// A null is refused, although it stands for an empty mapping elsewhere, because it could also mean none.
	on, ok := yamltree.ParseBool(n.Text())
	if !ok {
		return l.mismatch(n, subject, "true, false or a mapping such as {failures: 20, pause: 30s}")
	}
	b.off = !on
	return true
}

// DescribeFailures says what opens the breaker, as in "20 failed attempts in a row on at least 10 keys".
func (b *Breaker) DescribeFailures() string {
	switch {
	case b.Failures == 1:
		return "one failed attempt"
	case b.Keys() == 1:
		return fmt.Sprintf("%d failed attempts in a row", b.Failures)
	}
	return fmt.Sprintf("%d failed attempts in a row on at least %d keys", b.Failures, b.Keys())
}

// mergeBreaker applies the layers to the default breaker, key by key. It returns nil if none of them has a
// breaker, or if the last that has the key turns it off.
func mergeBreaker(layers settingsLayers) *Breaker {
	var merged *Breaker
	for _, layer := range layers {
		switch setting := layer.Breaker; {
		case setting == nil:
		case setting.off:
			merged = nil
		default:
			if merged == nil {
				merged = new(defaultBreaker)
			}
			override(&merged.Failures, setting.doc.Failures)
			overridePeriod(&merged.Pause, setting.doc.Pause)
		}
	}
	return merged
}

// warnOfBreaker reports a breaker that opens too late to save messages, or that holds them up for no good reason.
func (l *loader) warnOfBreaker(q *Queue, c *Consumer, layers settingsLayers) {
	name := quote(q.Name)
	b := c.Breaker
	window := c.RetryWindow()

	// The failures that open a breaker can be two for each key, so a message needs a third attempt to outlive them.
	switch {
	case c.MaxRetries < min(2, b.Failures):
		l.findings.Warnf("dead-letters-before-breaker", layers.pos("max_retries"),
			"max_retries of the queue %s is %d, so the failed attempts that open its breaker can also make dead "+
				"letters; set max_retries to at least %d", name, c.MaxRetries, min(2, b.Failures))
	case window < pauseLag:
		l.findings.Warnf("dead-letters-before-breaker", layers.pos("backoff", "retry_delay", "max_retries"),
			"the retries of the queue %s take only %s, so a message can be a dead letter before the breaker has "+
				"paused every replica; lengthen the back-off", name, duration.Format(window))
	}

	// Under hold, a failure is often a dead letter, so it can be right to stop at the first.
	if b.Keys() == 1 && !c.HoldInDoubt {
		l.findings.Warnf("breaker-opens-for-one-message", layers.pos("breaker"),
			"with failures: %d, one bad message can pause the whole queue %s; set failures to at least 3, "+
				"which must then be on several keys", b.Failures, name)
	}

	// If the retries outlast the retention by themselves, warnOfRisks reports that.
	if window < q.Retention && window+b.Pause >= q.Retention {
		l.findings.Warnf("pause-outlasts-retention", layers.pos("breaker"),
			"the retries of the queue %s and one pause of its breaker can take %s, and a broker may expire the "+
				"message after %s, with no dead letter; shorten the pause, or raise retention",
			name, duration.Format(window+b.Pause), duration.Format(q.Retention))
	}
}
