package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
)

// The bounds of one search. A large body still gets minReadings.
const (
	maxReadings    = 4096
	minReadings    = 16
	maxSearchBytes = 32 << 20
)

// A search tries the readings of a body, the likeliest first, until one has the wanted hash.
type search struct {
	readings *readings
	want     []byte // the start of a SHA-256
	left     int    // how many readings may still be tried
	found    bool

	chosen []bool
	text   []byte
}

// search reports whether a reading has a hash that starts with want. A match proves that the claim
// was made for the same values. After too many readings it gives up, as a false conflict leaves a
// dead letter for a person, and a missed one would lose an effect.
func (r *readings) search(want []byte) bool {
	cost := len(r.text) + 16*len(r.spans) + 1
	s := search{
		readings: r, want: want, chosen: make([]bool, len(r.choices)),
		left: min(max(maxSearchBytes/cost, minReadings), maxReadings),
	}
	groups, likely, all := r.rankChoices()

	s.trySubsets(likely, 1, nil)
	// New fields mostly stand at the end of their struct, or are the only optional ones.
	for _, group := range groups {
		for from := range len(group) - 1 {
			s.try(group[from:])
		}
	}
	s.try(r.withDifference(lacksOptional))
	s.try(r.withDifference(declares))
	s.trySubsets(all[len(likely):], 1, nil)
	for size := 2; size <= len(likely) && !s.done(); size++ {
		s.trySubsets(likely, size, nil)
	}
	for size := 2; size <= len(all) && len(all) > len(likely) && !s.done(); size++ {
		s.trySubsets(all, size, nil)
	}
	return s.found
}

// rankChoices returns the indexes of all choices, of which likely is the start. Each group holds the
// likely ones of one struct and one difference, in the order of its members.
func (r *readings) rankChoices() (groups [][]int, likely, all []int) {
	groupIndex := map[choiceID]int{}
	var unlikely []int
	for i, c := range r.choices {
		if c.id.differs >= lacksOther {
			unlikely = append(unlikely, i)
			continue
		}
		id := choiceID{owner: c.id.owner, differs: c.id.differs}
		if _, known := groupIndex[id]; !known {
			groupIndex[id] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupIndex[id]] = append(groups[groupIndex[id]], i)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b int) int { return cmp.Compare(r.choices[a].position, r.choices[b].position) })
	}
	likely = slices.Concat(groups...)
	slices.Reverse(likely) // so that a search that is cut short has tried the last fields
	return groups, likely, slices.Concat(likely, unlikely)
}

func (r *readings) withDifference(d difference) (choices []int) {
	for i, c := range r.choices {
		if c.id.differs == d {
			choices = append(choices, i)
		}
	}
	return choices
}

func (s *search) done() bool { return s.found || s.left == 0 }

// trySubsets tries each way of adding size of the candidates to the choices that are taken.
func (s *search) trySubsets(candidates []int, size int, taken []int) {
	if size == 0 {
		s.try(taken)
		return
	}
	for i := 0; i+size <= len(candidates) && !s.done(); i++ {
		s.trySubsets(candidates[i+1:], size-1, append(taken, candidates[i]))
	}
}

// try hashes the reading that makes the given choices.
func (s *search) try(choices []int) {
	if s.done() {
		return
	}
	s.left--
	clear(s.chosen)
	for _, i := range choices {
		s.chosen[i] = true
	}
	s.text = s.text[:0]
	from := 0 // where the text starts that has been neither copied nor left out
	for _, span := range s.readings.spans {
		if span.start >= from && s.chosen[span.choice] != span.ifChosen {
			s.text = append(s.text, s.readings.text[from:span.start]...)
			from = span.end
		}
	}
	s.text = append(s.text, s.readings.text[from:]...)
	sum := sha256.Sum256(s.text)
	s.found = bytes.HasPrefix(sum[:], s.want)
}
