package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// plural returns a count with its noun, as in "1 key" or "2 keys".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// tally lists counts by name, as in "2 exhausted, 1 invalid".
func tally[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

// withScope adds a scope, unless it is empty, to the name of a queue or a key.
func withScope(name, scope string) string {
	if scope == "" {
		return name
	}
	return name + " (in " + scope + ")"
}
