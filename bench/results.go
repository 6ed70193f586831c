package main

import (
	"math"
	"slices"
)

// A measure is one kind of figure.
type measure string

const (
	drainRate      measure = "Drain, messages a second"
	drainTime      measure = "Drain, seconds"
	drainCPU       measure = "Drain, CPU of this process in µs a message"
	drainHeap      measure = "Drain, peak live heap in MB"
	scatteredRate  measure = "Drain with scattered keys, messages a second"
	scatteredCPU   measure = "Drain with scattered keys, CPU of this process in µs a message"
	largeRate      measure = "Drain of a large backlog beside many claims, messages a second"
	largeHeap      measure = "Drain of a large backlog beside many claims, peak live heap in MB"
	bodiesHeap     measure = "Drain of bodies of 100 KB, peak live heap in MB"
	batchRate      measure = "Sends in batches of 100, messages a second"
	batchCPU       measure = "Sends in batches of 100, CPU of this process in µs a message"
	singleRate     measure = "Single sends from 8 goroutines, messages a second"
	singleCPU      measure = "Single sends from 8 goroutines, CPU of this process in µs a message"
	steadyRate     measure = "Steady sends and consumption, messages a second"
	idleRate       measure = "200 idle queues, queries a second"
	latencyMedian  measure = "Latency on an idle queue, median in ms"
	latencyP99     measure = "Latency on an idle queue, p99 in ms"
	decodeTime     measure = "Decoding, µs"
	generateTime   measure = "Generating, seconds"
	generateMemory measure = "Generating, peak memory in MB"
)

// A series holds the figures of every round, for one measure of one contender.
type series struct {
	Measure measure   `json:"measure"`
	Of      string    `json:"of"`
	Median  float64   `json:"median"`
	Rounds  []float64 `json:"rounds"`
}

// results holds every series, in the order in which they were first recorded.
type results []*series

// find returns a series, or nil if it has not been measured.
func (r results) find(m measure, of string) *series {
	if i := slices.IndexFunc(r, func(s *series) bool { return s.Measure == m && s.Of == of }); i >= 0 {
		return r[i]
	}
	return nil
}

// record adds the figure of one round to its series. It does nothing if m is empty.
func (r *results) record(m measure, of string, value float64) {
	if m == "" {
		return
	}
	s := r.find(m, of)
	if s == nil {
		s = &series{Measure: m, Of: of}
		*r = append(*r, s)
	}
	s.Rounds = append(s.Rounds, value)
	s.Median = quantile(s.Rounds, 0.5)
}

// quantile returns the q-quantile of values. It interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	i := int(whole)
	return sorted[i]*(1-part) + sorted[min(i+1, len(sorted)-1)]*part
}
