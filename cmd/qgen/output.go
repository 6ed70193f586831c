package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
)

// An output prints for people, for scripts, or for GitHub.
type output struct {
	stdout, stderr io.Writer
	format         format
	payloads       []generator.Payload
	failed         bool
}

type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" && value != "github" {
		return errors.New("want text, json or github")
	}
	*f = format(value)
	return nil
}

func (o *output) defineFormat(flags *pflag.FlagSet) {
	flags.Var(&o.format, "format", "print findings as `text|json|github`; the last two go to standard output")
}

func (o *output) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.stdout, format, args...) }

func (o *output) errorf(format string, args ...any) {
	_, _ = fmt.Fprintln(o.stderr, "qgen:", printable(fmt.Sprintf(format, args...)))
}

// printable keeps a file's name, or an error that quotes one, from steering the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

// report prints what a command did, and passes its error on.
func (o *output) report(r generator.Report, err error) error {
	o.failed = o.failed || r.Failed()
	if o.format == "json" {
		if err != nil {
			return err
		}
		enc := json.NewEncoder(o.stdout)
		enc.SetIndent("", "  ")
		return enc.Encode(struct {
			Findings []generator.Finding `json:"findings"`
			Payloads []generator.Payload `json:"payloads,omitempty"`
			Written  []string            `json:"written,omitempty"`
			Text     string              `json:"text,omitempty"`
		}{append([]generator.Finding{}, r.Findings...), o.payloads, r.Written, r.Text})
	}
	for _, p := range o.payloads {
		o.printf("%s: %s %s\n", printable(p.File), printable(p.Message), p.Key)
	}
	for _, path := range r.Written {
		o.printf("wrote %s\n", printable(path))
	}
	o.printf("%s", r.Text)
	for _, f := range r.Findings {
		if o.format == "github" {
			o.printf("::%s file=%s,line=%d,col=%d,title=%s::%s\n", f.Severity, githubProperty.Replace(printable(f.File)),
				f.Line, f.Column, f.Rule, strings.ReplaceAll(printable(f.Message), "%", "%25"))
		} else {
			_, _ = fmt.Fprintln(o.stderr, f)
		}
	}
	return err
}

var githubProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
