package cron

import "math/bits"

// A set holds the values of one field, with a bit for each.
type set uint64

// span returns the set of the values from first to last.
func span(first, last int) set { return 1<<(last+1) - 1<<first }

func (s set) has(value int) bool { return s&(1<<value) != 0 }

// values returns the values in ascending order.
func (s set) values() []int {
	var values []int
	for rest := uint64(s); rest != 0; rest &= rest - 1 {
		values = append(values, bits.TrailingZeros64(rest))
	}
	return values
}

// step returns the distance between neighbouring values, or 0 if it varies or there is only one value.
func (s set) step() int {
	values := s.values()
	if len(values) < 2 {
		return 0
	}
	step := values[1] - values[0]
	for i, value := range values {
		if value != values[0]+i*step {
			return 0
		}
	}
	return step
}

// A run is the values from first to last.
type run struct{ first, last int }

// runs returns the set as runs of consecutive values, in ascending order.
func (s set) runs() []run {
	var runs []run
	for _, value := range s.values() {
		if n := len(runs); n > 0 && runs[n-1].last == value-1 {
			runs[n-1].last = value
		} else {
			runs = append(runs, run{value, value})
		}
	}
	return runs
}
