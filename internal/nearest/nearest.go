// Package nearest finds the name that a misspelt one was meant to be.
package nearest

import (
	"slices"
	"strings"
	"unicode"
)

// Name returns the known name that is a likely typo away from name, or "".
func Name(name string, known []string) (best string) {
	if len(name) > 200 {
		return ""
	}
	limit := 1 + len(name)/4
	for _, candidate := range known {
		if candidate == "" || len(candidate) > len(name)+limit {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// Typo is a stricter [Name], for a list that may lack real names. It returns a known name that differs
// only in case, in one character or in the order of two. Names that differ in a number, such as
// shard-1 and shard-2, are taken for different ones.
func Typo(name string, known []string) string {
	a := strings.ToLower(name)
	for _, candidate := range known {
		b := strings.ToLower(candidate)
		numbered := a != b && withoutDigits(a) == withoutDigits(b)
		if a != "" && b != "" && !numbered && (distance(a, b) <= 1 || swapsTwo(a, b)) {
			return candidate
		}
	}
	return ""
}

func withoutDigits(s string) string { return string(slices.DeleteFunc([]rune(s), unicode.IsDigit)) }

// swapsTwo reports whether swapping two neighbouring bytes turns a into b.
func swapsTwo(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// distance counts the insertions, deletions and changes that lead from a to b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
