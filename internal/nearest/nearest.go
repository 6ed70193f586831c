// Package nearest finds the name that a misspelt one was meant to be.
package nearest

import (
	"slices"
	"strings"
	"unicode"
)

// maxLength is the length in bytes above which Name suggests nothing, as comparing long names is slow.
const maxLength = 200

// Name returns the known name that is closest to name, or "" if none is close enough for name to be a typo
// of it. It ignores case, and allows one edit, plus one for each four bytes of name.
func Name(name string, known []string) string {
	if len(name) > maxLength {
		return ""
	}

	best := ""
	maxDistance := 1 + len(name)/4
	for _, candidate := range known {
		if candidate == "" || len(candidate) > len(name)+maxDistance {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d <= maxDistance {
			best = candidate
			maxDistance = d - 1 // A later candidate must be closer.
		}
	}
	return best
}

// Typo is a stricter [Name], for when name may be correct although known lacks it. It returns a known name
// that differs only in case, in one character, or in the order of two neighbouring characters. Names that
// differ only in digits, such as shard-1 and shard-2, are not typos of each other.
func Typo(name string, known []string) string {
	if name == "" {
		return ""
	}

	a := strings.ToLower(name)
	for _, candidate := range known {
		b := strings.ToLower(candidate)
		onlyDigitsDiffer := a != b && withoutDigits(a) == withoutDigits(b)
		if b == "" || onlyDigitsDiffer {
			continue
		}
		if distance(a, b) <= 1 || swapsTwo(a, b) {
			return candidate
		}
	}
	return ""
}

func withoutDigits(s string) string { return string(slices.DeleteFunc([]rune(s), unicode.IsDigit)) }

// swapsTwo reports whether swapping two neighbouring bytes turns a into b.
func swapsTwo(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// distance returns the Levenshtein distance: the number of bytes to insert, delete or replace to turn a into b.
func distance(a, b string) int {
	// After i rounds of the outer loop, row[j] is the distance between a[:i] and b[:j].
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}

	for i := range len(a) {
		diagonal := row[0] // the previous round's row[j]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
