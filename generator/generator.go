// Package generator is the qgen command as a library.
//
// Its functions return findings for what is wrong in a file, and an error for whatever kept them
// from looking. They change no file if a finding is an error.
package generator

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/internal/nearest"
)

// A Finding is one fault or risk in a file. It prints as "file:line:column: message".
type Finding = finding.Finding

// A Report is the outcome of a command.
type Report struct {
	Findings []Finding
	Written  []string // the files that were created or changed
	Text     string   // what else the command has to show
}

// put makes the file at path hold text or, with check, reports that it does not.
func (r *Report) put(path string, text []byte, check bool) error {
	switch {
	case textfile.Current(path, text):
		return nil
	case check:
		r.Findings = append(r.Findings, Finding{
			File: path, Line: 1, Column: 1, Severity: finding.Error, Rule: "stale-output",
			Message: "the file is missing or not current; run go generate, or this command without --check",
		})
		return nil
	}
	err := textfile.Replace(path, text)
	if err == nil {
		r.Written = append(r.Written, path)
	}
	return err
}

// Failed reports whether any finding is more than a warning.
func (r Report) Failed() bool { return finding.HasError(r.Findings) }

// ErrUsage matches an error that is caused by the caller's arguments.
var ErrUsage = errors.New("wrong usage")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Check returns the errors of a spec, and warnings about its risky settings.
func Check(specFile string) (Report, error) {
	_, report, err := loadWithWarnings(specFile)
	return report, err
}

func loadWithWarnings(specFile string) (*spec.Spec, Report, error) {
	data, err := textfile.Read(specFile, spec.MaxSize)
	if err != nil {
		return nil, Report{}, unreadable(specFile, err)
	}
	s, findings := spec.Load(specFile, data)
	return s, Report{Findings: findings}, nil
}

// load returns a spec, or else what is wrong with it. Warnings are for Check to give.
func load(specFile string) (*spec.Spec, Report, error) {
	s, report, err := loadWithWarnings(specFile)
	if s != nil {
		report = Report{}
	}
	return s, report, err
}

// loadQueue is load for one queue, whose name may be left empty if the spec has only one.
func loadQueue(specFile, name string) (*spec.Queue, Report, error) {
	s, report, err := load(specFile)
	switch {
	case s == nil:
		return nil, report, err
	case name == "" && len(s.Queues) == 1:
		return s.Queues[0], report, nil
	}
	q, err := findQueue(s, name)
	return q, report, err
}

func unreadable(specFile string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no spec at %s; name the file, or write one with `qgen init`", specFile)
	}
	return err
}

func findQueue(s *spec.Spec, name string) (*spec.Queue, error) {
	if i := slices.IndexFunc(s.Queues, func(q *spec.Queue) bool { return q.Name == name }); i >= 0 {
		return s.Queues[i], nil
	}
	var names []string
	for _, q := range s.Queues {
		names = append(names, q.Name)
	}
	if name == "" {
		return nil, usagef("name a queue with --queue; the spec has %s", strings.Join(names, ", "))
	}
	if near := nearest.Name(name, names); near != "" {
		return nil, usagef("the spec has no queue %q; did you mean %q? It has %s", name, near, strings.Join(names, ", "))
	}
	return nil, usagef("the spec has no queue %q; it has %s", name, strings.Join(names, ", "))
}
