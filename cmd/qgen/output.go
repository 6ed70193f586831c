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

// An output prints for people, for scripts, or for GitHub.
type output struct {
	stdout, stderr io.Writer
	format         string
	payloads       []generator.Payload
}

func (o *output) defineFormat(flags *pflag.FlagSet) {
	cli.Choice(flags, &o.format, "format", "how to print findings; json and github go to standard output", "text", "json", "github")
}

func (o *output) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.stdout, format, args...) }

// report prints what a command did, and returns its failure, if any.
func (o *output) report(r generator.Report, err error) error {
	if err = o.print(r, err); err == nil && r.Failed() {
		return cli.ErrReported
	}
	return err
}

func (o *output) print(r generator.Report, err error) error {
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
		o.printf("%s: %s %s\n", escape.Unprintable(p.File), escape.Unprintable(p.Message), p.Key)
	}
	for _, path := range r.Written {
		o.printf("wrote %s\n", escape.Unprintable(path))
	}
	o.printf("%s", r.Text)
	for _, f := range r.Findings {
		if o.format == "github" {
			o.printf("::%s file=%s,line=%d,col=%d,title=%s::%s\n", f.Severity, githubProperty.Replace(escape.Unprintable(f.File)),
				f.Line, f.Column, f.Rule, strings.ReplaceAll(escape.Unprintable(f.Message), "%", "%25"))
		} else {
			_, _ = fmt.Fprintln(o.stderr, f)
		}
	}
	return err
}

var githubProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
