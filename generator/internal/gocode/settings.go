package gocode

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/backoff"
)

// settingsValue returns the runtime.Settings literal of a queue's consumer.
//
// Write a new setting only when it is set. The code of existing specs then stays the same, and still
// compiles with an older runtime.
func settingsValue(q *spec.Queue) jen.Code {
	c := q.Consumer
	settings := []struct {
		field   string
		written bool
		value   jen.Code
	}{
		{"MaxRetries", true, jen.Lit(c.MaxRetries)},
		{"Backoff", true, backoffValue(c.Backoff)},
		{"Timeout", true, durationValue(c.Timeout)},
		{"MaxBatchSize", true, jen.Lit(c.MaxBatchSize)},
		{"MaxBatchTimeout", true, durationValue(c.MaxBatchTimeout)},
		{"MaxConcurrency", c.MaxConcurrency > 0, jen.Lit(c.MaxConcurrency)},
		{"RateInterval", c.RateInterval > 0, durationValue(c.RateInterval)},
		{"KeepClaims", c.KeepClaims > 0, durationValue(c.KeepClaims)},
		{"DeadLetterQueue", c.DeadLetterQueue != "", jen.Lit(c.DeadLetterQueue)},
		{"HoldInDoubt", c.HoldInDoubt, jen.True()},
		{"DropPermanent", c.DropPermanent, jen.True()},
		{"IgnoreUnknownTags", c.IgnoreUnknownTags, jen.True()},
		{"GroupCommit", c.GroupCommit, jen.True()},
		{"ContinueAfterDeadLetter", c.ContinueAfterDeadLetter, jen.True()},
	}

	var items []jen.Code
	for _, s := range settings {
		if s.written {
			items = append(items, keyed(s.field, s.value))
		}
	}
	if c.Breaker != nil {
		items = append(items, keyed("Breaker", breakerValue(c.Breaker)))
	}
	if q.Schedule != nil {
		items = append(items, keyed("Schedule", scheduleValue(q.Schedule)))
	}
	return runtimeName("Settings").Add(multilineValues(items...))
}

func backoffValue(policy backoff.Policy) jen.Code {
	items := []jen.Code{
		keyed("Initial", durationValue(policy.Initial)),
		keyed("Factor", jen.Id(fmt.Sprint(policy.Factor))), // jen.Lit would write 2.0 for 2.
		keyed("Max", durationValue(policy.Max)),
	}
	if policy.Jitter > 0 {
		items = append(items, keyed("Jitter", jen.Lit(policy.Jitter)))
	}
	return runtimeName("Backoff").Values(items...)
}
