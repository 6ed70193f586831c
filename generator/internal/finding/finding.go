// Package finding holds what qgen has to say about a file.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/internal/escape"
)

// A Pos is a place in a file. Lines and columns count from 1, columns in characters.
type Pos struct{ Line, Column int }

// PosOf returns the place of the byte at offset in text.
func PosOf(text []byte, offset int) Pos {
	before := string(text[:min(offset, len(text))])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return Pos{strings.Count(before, "\n") + 1, len([]rune(line)) + 1}
}

// A Severity says whether a finding stops the work.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one fault or risk, with its place.
type Finding struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column"`
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"` // stable, unlike the message
	Message  string   `json:"message"`
	ID       string   `json:"id,omitempty"` // of a breaking change, by which it can be accepted
}

func (f Finding) String() string {
	label := ""
	if f.Severity == Warning {
		label = "warning: "
	}
	return escape.Unprintable(fmt.Sprintf("%s:%d:%d: %s%s", f.File, f.Line, f.Column, label, f.Message))
}

// A List collects the findings of one file.
type List struct {
	File  string
	items []Finding
}

// Add records a finding.
func (l *List) Add(s Severity, rule string, at Pos, format string, args ...any) {
	l.items = append(l.items, Finding{l.File, max(at.Line, 1), max(at.Column, 1), s, rule, fmt.Sprintf(format, args...), ""})
}

// Identify gives the last finding an ID.
func (l *List) Identify(id string) { l.items[len(l.items)-1].ID = id }

// Len returns the number of findings so far.
func (l *List) Len() int { return len(l.items) }

// Sorted returns the findings in the order of the file, each once.
func (l *List) Sorted() []Finding {
	slices.SortFunc(l.items, func(a, b Finding) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	l.items = slices.Compact(l.items)
	return l.items
}

// HasError reports whether any of findings is more than a warning.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}
