package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/escape"
)

// A terminal is a command's input and output. Results go to standard output, and notes and questions to standard error.
//
// Text from the database may hold control codes. printTable, printJSON and notef escape them. A caller of printf or
// confirm has to do that itself.
//
// Write errors are ignored here. The buffer of stdout remembers its first, which main reports.
type terminal struct {
	stdin  *bufio.Reader
	stdout *bufio.Writer
	stderr io.Writer

	format       string // the value of --format
	lastProgress time.Time
}

func newTerminal(stdin io.Reader, stdout, stderr io.Writer) *terminal {
	buffered := bufio.NewWriter(stdout)
	return &terminal{
		stdin:  bufio.NewReader(stdin),
		stdout: buffered,
		stderr: orderedStderr{stdout: buffered, stderr: stderr},
		format: "text",
	}
}

// An orderedStderr flushes standard output before each write to standard error, so that the two stay in order.
type orderedStderr struct {
	stdout *bufio.Writer
	stderr io.Writer
}

func (w orderedStderr) Write(p []byte) (int, error) {
	_ = w.stdout.Flush()
	return w.stderr.Write(p)
}

func (t *terminal) wantsJSON() bool { return t.format == "json" }

func (t *terminal) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.stdout, format, args...) }

// notef prints a line on standard error.
func (t *terminal) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(t.stderr, escape.Unprintable(fmt.Sprintf(format, args...)))
}

// progress prints a note at most once a second. It prints nothing in the first second, so a quick command is silent.
func (t *terminal) progress(format string, args ...any) {
	if t.lastProgress.IsZero() {
		t.lastProgress = time.Now()
	}
	if time.Since(t.lastProgress) >= time.Second {
		t.lastProgress = time.Now()
		t.notef(format, args...)
	}
}

// confirm asks a question, and returns an error unless the answer is yes. The error names the flag that answers it.
func (t *terminal) confirm(ctx context.Context, question, flag string) error {
	_, _ = fmt.Fprintf(t.stderr, "%s [y/N] ", question)
	answer := t.readLine(ctx)
	if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
		return nil
	}
	if !strings.HasSuffix(answer, "\n") {
		t.notef("") // This ends the line of the question.
	}
	return fmt.Errorf("nothing was changed; answer y, or pass %s", flag)
}

// readLine returns a line of input with its newline, or what is left at the end of the input.
// It returns "" if ctx ends first.
func (t *terminal) readLine(ctx context.Context) string {
	lines := make(chan string, 1)
	go func() {
		line, _ := t.stdin.ReadString('\n')
		lines <- line
	}()
	select {
	case line := <-lines:
		return line
	case <-ctx.Done():
		return ""
	}
}

// printResult prints value under --format json, and otherwise calls printText.
func (t *terminal) printResult(value any, printText func()) error {
	if !t.wantsJSON() {
		printText()
		return nil
	}
	err := t.printJSON(value, "")
	t.printf("\n")
	return err
}

// printJSON prints value, with indent before each line but the first.
// It also escapes the unprintable characters that JSON allows unescaped.
func (t *terminal) printJSON(value any, indent string) error {
	text, err := json.MarshalIndent(value, indent, "  ")
	if err != nil {
		return err
	}
	for _, r := range string(text) {
		if unicode.IsGraphic(r) || r == '\n' {
			_, _ = t.stdout.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			t.printf(`\u%04x`, unit)
		}
	}
	return nil
}

// printTable prints rows with their columns aligned.
func (t *terminal) printTable(rows [][]string) {
	w := tabwriter.NewWriter(t.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape.Unprintable(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
}

// reportFindings takes the results of a call of package generator. It returns err if that is not nil.
// Otherwise, if the report has failed, it prints the findings and returns [cli.ErrReported].
func (t *terminal) reportFindings(report generator.Report, err error) error {
	if err != nil || !report.Failed() {
		return err
	}
	// Findings can always be encoded as JSON.
	_ = t.printResult(map[string]any{"findings": report.Findings}, func() {
		for _, f := range report.Findings {
			t.notef("%v", f)
		}
	})
	return cli.ErrReported
}

// A jsonArray prints a JSON array one element at a time.
type jsonArray struct {
	term    *terminal
	started bool
}

func (a *jsonArray) add(value any) error {
	if a.started {
		a.term.printf(",\n  ")
	} else {
		a.term.printf("[\n  ")
	}
	a.started = true
	return a.term.printJSON(value, "  ")
}

func (a *jsonArray) end() {
	if a.started {
		a.term.printf("\n]\n")
	} else {
		a.term.printf("[]\n")
	}
}
