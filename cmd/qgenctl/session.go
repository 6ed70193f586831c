package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
)

// A session is one run of a command. Whatever comes from the database reaches the terminal through
// table, json or notef, which escape it.
type session struct {
	ctx    context.Context
	stdin  *bufio.Reader
	stdout *bufio.Writer
	stderr io.Writer

	dsn, format string
	db          database
	admin       *admin.Client
	closers     []func() error

	lastProgress time.Time
}

func (s *session) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.stdout, format, args...) }

// flushFirst is standard error, kept in order with the buffered standard output.
type flushFirst struct{ *session }

func (f flushFirst) Write(p []byte) (int, error) {
	_ = f.stdout.Flush() // its error stays, for main
	return f.stderr.Write(p)
}

// notef prints a line on standard error.
func (s *session) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(flushFirst{s}, escape.Unprintable(fmt.Sprintf(format, args...)))
}

// progress is notef at most once a second, and not in the first.
func (s *session) progress(format string, args ...any) {
	if s.lastProgress.IsZero() {
		s.lastProgress = time.Now()
	}
	if time.Since(s.lastProgress) >= time.Second {
		s.lastProgress = time.Now()
		s.notef(format, args...)
	}
}

// confirm asks a question, and returns an error unless the answer is yes. A flag can answer it beforehand.
func (s *session) confirm(question, flag string) error {
	_, _ = fmt.Fprintf(flushFirst{s}, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := s.stdin.ReadString('\n') // no answer is a no
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-s.ctx.Done():
	}
	if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
		return nil
	}
	if !strings.HasSuffix(answer, "\n") {
		s.notef("")
	}
	return fmt.Errorf("nothing was changed; answer y, or pass %s", flag)
}

// result prints value as JSON, or else calls text.
func (s *session) result(value any, text func()) error {
	if s.format != "json" {
		text()
		return nil
	}
	err := s.json(value, "")
	s.printf("\n")
	return err
}

// json also escapes the control codes that JSON allows as they are.
func (s *session) json(value any, indent string) error {
	text, err := json.MarshalIndent(value, indent, "  ")
	for _, r := range string(text) {
		if unicode.IsGraphic(r) || r == '\n' {
			_, _ = s.stdout.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			s.printf(`\u%04x`, unit)
		}
	}
	return err
}

func (s *session) table(rows ...[]string) {
	w := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i := range row {
			cells[i] = escape.Unprintable(row[i])
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // its error stays with s.stdout, for main
}

// findings prints those of a report, and returns its failure, if any.
func (s *session) findings(r generator.Report, err error) error {
	if err != nil || !r.Failed() {
		return err
	}
	_ = s.result(map[string]any{"findings": r.Findings}, func() { // findings always can be JSON
		for _, f := range r.Findings {
			s.notef("%v", f)
		}
	})
	return cli.ErrReported
}

// input opens the file that args name, or else standard input.
func (s *session) input(args []string) (name string, _ io.Reader, _ error) {
	if len(args) == 0 || args[0] == "-" {
		return "<stdin>", s.stdin, cli.NoArgs(args[min(len(args), 1):])
	}
	if err := cli.NoArgs(args[1:]); err != nil {
		return "", nil, err
	}
	f, err := os.Open(args[0])
	if err == nil {
		s.closers = append(s.closers, f.Close)
	}
	return args[0], f, err
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
