package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/escape"
)

// An output prints the report of a command, in the format that the flag --format has chosen.
type output struct {
	stdout, stderr io.Writer
	format         string              // text for people, json for scripts, or github for GitHub Actions
	payloads       []generator.Payload // the valid bodies that qgen validate has found
}

func (o *output) defineFormatFlag(flags *pflag.FlagSet) {
	const usage = "how to print findings; json and github go to standard output"
	cli.Choice(flags, &o.format, "format", usage, "text", "json", "github")
}

func (o *output) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.stdout, format, args...) }

// report prints the results of a call to package generator, and returns the command's error. That is err,
// or [cli.ErrReported] if the report has a finding that fails the command. After an error, the format
// json prints nothing, and the other formats print what was done before the error.
func (o *output) report(r generator.Report, err error) error {
	if o.format != "json" {
		o.printLines(r)
	} else if err == nil {
		err = o.printJSON(r)
	}

	if err == nil && r.Failed() {
		return cli.ErrReported
	}
	return err
}

// A jsonReport is what --format json prints. Scripts depend on its members.
type jsonReport struct {
	Findings []generator.Finding `json:"findings"`
	Payloads []generator.Payload `json:"payloads,omitempty"`
	Written  []string            `json:"written,omitempty"`
	Text     string              `json:"text,omitempty"`
}

func (o *output) printJSON(r generator.Report) error {
	encoder := json.NewEncoder(o.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(jsonReport{
		Findings: append([]generator.Finding{}, r.Findings...), // No findings are printed as [], not as null.
		Payloads: o.payloads,
		Written:  r.Written,
		Text:     r.Text,
	})
}

// printLines prints a report in the format text or github.
func (o *output) printLines(r generator.Report) {
	for _, p := range o.payloads {
		subscriber := ""
		if p.Queue != "" {
			subscriber = " in " + p.Queue
		}
		o.printf("%s: %s %s%s\n", escape.Unprintable(p.File), escape.Unprintable(p.Message), p.Key, subscriber)
	}
	for _, path := range r.Written {
		o.printf("wrote %s\n", escape.Unprintable(path))
	}
	o.printf("%s", r.Text)

	for _, f := range r.Findings {
		if o.format == "github" {
			o.printf("%s\n", githubAnnotation(f))
		} else {
			_, _ = fmt.Fprintln(o.stderr, f)
		}
	}
}

// These replacers escape the characters that have a meaning in a workflow command of GitHub Actions.
var (
	githubProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	githubMessage  = strings.NewReplacer("%", "%25")
)

// githubAnnotation returns the workflow command that makes GitHub show a finding at its line.
func githubAnnotation(f generator.Finding) string {
	file := githubProperty.Replace(escape.Unprintable(f.File))
	message := githubMessage.Replace(escape.Unprintable(f.Message))
	return fmt.Sprintf("::%s file=%s,line=%d,col=%d,title=%s::%s", f.Severity, file, f.Line, f.Column, f.Rule, message)
}
