package main

import (
	"fmt"
	"slices"
)

// A target is a bound on the ratio of two figures from the same round, together with what was measured.
type target struct {
	What   string  `json:"what"`
	AtMost bool    `json:"at_most"` // whether Bound is an upper bound, and not a lower one
	Bound  float64 `json:"bound"`

	// These summarize the ratios of all rounds.
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Met    bool    `json:"met"` // whether the median keeps to the bound
}

// A targetList collects targets. It leaves out those whose figures have not been measured.
type targetList []target

// atLeast adds the target that a ÷ b is at least bound.
func (l *targetList) atLeast(bound float64, what string, a, b *series) {
	l.add(target{What: what, Bound: bound}, a, b)
}

// atMost adds the target that a ÷ b is at most bound.
func (l *targetList) atMost(bound float64, what string, a, b *series) {
	l.add(target{What: what, Bound: bound, AtMost: true}, a, b)
}

func (l *targetList) add(t target, a, b *series) {
	if a == nil || b == nil {
		return
	}

	var ratios []float64
	for i := range min(len(a.Rounds), len(b.Rounds)) {
		ratios = append(ratios, a.Rounds[i]/b.Rounds[i])
	}
	t.Median = quantile(ratios, 0.5)
	t.Min = slices.Min(ratios)
	t.Max = slices.Max(ratios)

	if t.AtMost {
		t.Met = t.Median <= t.Bound
	} else {
		t.Met = t.Median >= t.Bound
	}
	*l = append(*l, t)
}

// targets returns qgen's targets for performance, as far as their figures have been measured.
func (r results) targets() []target {
	var list targetList
	of := func(m measure, c contender) *series { return r.find(m, c.String()) }
	faster := func(a, b contender, bound float64) {
		list.atLeast(bound, fmt.Sprint(a, " ÷ ", b.name), of(drainRate, a), of(drainRate, b))
	}

	faster(pgDefault, pgRiver, 1)
	faster(pgGroup, pgRiver, 3)
	faster(pgGroup, pgWatermillBatch, 1.5)
	faster(pgGroup, pgWatermill1000, 1.5)
	faster(liteGroup, liteGoqite, 3)
	faster(liteGroup, liteNoQueue, 1.0/3)
	faster(pgGroupFailing, pgGroup, 0.5)
	faster(pgGroupFailing, pgDefault, 1)
	faster(liteGroupFailing, liteGroup, 0.5)
	faster(liteGroupFailing, liteDefault, 1)

	for _, set := range orderedSets {
		list.atLeast(0.7, fmt.Sprint(set.plain, ", with order_by ÷ without"),
			of(drainRate, set.ordered), of(drainRate, set.plain))
		list.atLeast(0.9, fmt.Sprint(set.ordered, ", one key blocked ÷ none"),
			of(drainRate, set.blocked), of(drainRate, set.ordered))
	}

	list.atMost(1, fmt.Sprint(pgDefault, " ÷ River, p99 latency"), of(latencyP99, pgDefault), of(latencyP99, pgRiver))
	for _, c := range largeContenders {
		list.atLeast(0.8, fmt.Sprint(c, ", large ÷ small, rate"), of(largeRate, c), of(drainRate, c))
		list.atMost(1.25, fmt.Sprint(c, ", large ÷ small, live heap"), of(largeHeap, c), of(drainHeap, c))
	}

	list.atMost(1, "Decode, validate and key ÷ encoding/json, time",
		r.find(decodeTime, qgenDecode), r.find(decodeTime, jsonDecode))

	thousand := r.find(generateTime, generate1000)
	list.atMost(3, "Generate 1,000 messages ÷ gofmt -l, time", thousand, r.find(generateTime, formatOutput))
	list.atMost(12, "Generate 1,000 messages ÷ 100, time", thousand, r.find(generateTime, generate100))
	if memory := r.find(generateMemory, generate1000); memory != nil {
		ones := &series{Rounds: slices.Repeat([]float64{1}, len(memory.Rounds))} // This bound is on the figure itself.
		list.atMost(200, "Generate 1,000 messages, peak MB", memory, ones)
	}
	return list
}
