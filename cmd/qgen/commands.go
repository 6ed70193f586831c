package main

import (
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
)

const defaultSpec = "queues.yaml"

type command struct {
	name, args, summary string
	examples            []string
	// define declares the command's flags, and returns what runs once they are parsed.
	define func(*pflag.FlagSet, *output) func(args []string) error
}

var commands = []command{
	{"init", "[DIR]", "Write a starter spec, its go:generate line, and the schema for editors",
		[]string{"qgen init shop"}, defineInit},
	{"generate", "[SPEC]", "Write the Go code of a spec, and skeletons for missing handlers",
		[]string{"qgen generate", "qgen generate api/queues.yaml --out internal/queues --handlers internal/worker", "qgen generate --check"}, defineGenerate},
	{"check", "[SPEC]", "Report a spec's errors, and warn of risky settings",
		[]string{"qgen check", "qgen check queues.yaml --strict --format github", "qgen check --wrangler wrangler.toml --env staging"}, defineCheck},
	{"validate", "[SPEC] FILE...", "Check message bodies as a consumer would, and print their keys",
		[]string{"qgen validate --queue payments charge.json", "qgen validate shop.yaml --queue order-events samples/*.json"}, defineValidate},
	{"breaking", "[SPEC] --against FILE|git:REF", "Report changes that break messages, stored claims or Go code",
		[]string{"qgen breaking --against git:origin/main --format github", "qgen breaking --against old.yaml --accept key-changed:payments"}, defineBreaking},
	{"export", "jsonschema|asyncapi|markdown|wrangler [SPEC]", "Write the contract for other tools, or what a Cloudflare Worker needs",
		[]string{"qgen export markdown --out QUEUES.md", "qgen export jsonschema --out schemas --check", "qgen export wrangler"}, defineExport},
	{"import", "asyncapi|json|wrangler FILE...", "Start a spec from an AsyncAPI document, sample payloads or a wrangler file",
		[]string{"qgen import asyncapi api.yaml --out queues.yaml", "qgen import json a.json b.json --queue orders --key id", "qgen import wrangler wrangler.toml --env production"}, defineImport},
	{"version", "", "Print the version",
		[]string{"qgen version"}, func(_ *pflag.FlagSet, out *output) func([]string) error {
			return func(args []string) error { return printVersion(out, args) }
		}},
}

func (c command) flags(out *output) (*pflag.FlagSet, func([]string) error) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags = false
	return flags, c.define(flags, out)
}

func overview() string {
	var b strings.Builder
	b.WriteString("qgen turns a YAML spec of queues into typed Go producers and consumers.\n\nUsage:\n  qgen COMMAND [ARGUMENTS] [FLAGS]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(&b, "  %-10s%s\n", c.name, c.summary)
	}
	b.WriteString("\nExamples:\n  qgen init shop && go generate ./...\n  qgen help generate\n")
	b.WriteString("\nSPEC is " + defaultSpec + " by default. The exit code is 0 for success, 1 for a finding or a\nfailure, and 2 for wrong usage.\n")
	return b.String()
}

func (c command) help(flags *pflag.FlagSet) string {
	text := fmt.Sprintf("%s.\n\nUsage:\n  %s\n", c.summary, strings.TrimSpace("qgen "+c.name+" "+c.args))
	if flags.HasFlags() {
		text += "\nFlags:\n" + flags.FlagUsagesWrapped(100)
	}
	return text + "\nExamples:\n  " + strings.Join(c.examples, "\n  ") + "\n"
}

// optional returns the only argument, or fallback.
func optional(args []string, fallback string) (string, error) {
	switch len(args) {
	case 0:
		return fallback, nil
	case 1:
		return args[0], nil
	}
	return "", usagef("unexpected argument %q", args[1])
}

func defineInit(_ *pflag.FlagSet, out *output) func([]string) error {
	return func(args []string) error {
		dir, err := optional(args, ".")
		if err != nil {
			return err
		}
		report, err := generator.Init(dir)
		if err = out.report(report, err); err == nil {
			out.printf("Edit %s, then run: go generate ./...\n", printable(filepath.Join(dir, defaultSpec)))
		}
		return err
	}
}

func defineGenerate(flags *pflag.FlagSet, out *output) func([]string) error {
	var o generator.Options
	flags.StringVar(&o.Out, "out", "", "write the code into `DIR` (default: beside the spec)")
	flags.StringVar(&o.Package, "package", "", "the package's `NAME`, in place of the spec's")
	flags.StringVar(&o.Handlers, "handlers", "", "write skeletons into `DIR`, or none (default: beside the code)")
	flags.StringSliceVar(&o.Queues, "queue", nil, "write a skeleton only for the queue `NAME`; can be repeated")
	flags.BoolVar(&o.Check, "check", false, "write nothing, and fail if the generated file is not current")
	out.defineFormat(flags)
	return func(args []string) error {
		spec, err := optional(args, defaultSpec)
		if err != nil {
			return err
		}
		o.NoHandlers = o.Handlers == "none"
		return out.report(generator.Generate(spec, o))
	}
}

func defineCheck(flags *pflag.FlagSet, out *output) func([]string) error {
	strict := flags.Bool("strict", false, "fail on a warning too")
	wrangler := flags.String("wrangler", "", "also report where this wrangler `FILE` drifts from the spec")
	env := defineEnv(flags)
	out.defineFormat(flags)
	return func(args []string) error {
		spec, err := optional(args, defaultSpec)
		if err != nil {
			return err
		}
		var report generator.Report
		switch {
		case *wrangler != "":
			report, err = generator.CheckWrangler(spec, *wrangler, *env)
		case *env != "":
			return usagef("--env needs --wrangler")
		default:
			report, err = generator.Check(spec)
		}
		out.failed = *strict && len(report.Findings) > 0
		return out.report(report, err)
	}
}

func defineValidate(flags *pflag.FlagSet, out *output) func([]string) error {
	queue := flags.String("queue", "", "the `NAME` of the queue, unless the spec has only one")
	specFlag := flags.String("spec", "", "the spec's `FILE`, if its name does not end in .yaml or .yml")
	out.defineFormat(flags)
	return func(args []string) error {
		spec := *specFlag
		if spec == "" {
			if spec = defaultSpec; len(args) > 0 && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(args[0]))) {
				spec, args = args[0], args[1:]
			}
		}
		if len(args) == 0 {
			return usagef("name a file that holds a message's body")
		}
		valid, report, err := generator.Validate(spec, *queue, args)
		out.payloads = valid
		return out.report(report, err)
	}
}

func printVersion(out *output, args []string) error {
	if len(args) > 0 {
		return usagef("unexpected argument %q", args[0])
	}
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Replace == nil {
		version = info.Main.Version
	}
	out.printf("qgen %s, spec format 1, %s\n", version, runtime.Version())
	return nil
}
