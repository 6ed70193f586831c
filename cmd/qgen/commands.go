package main

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/escape"
)

const defaultSpec = "queues.yaml"

var commands = []cli.Command[output]{
	{Name: "init", Args: "[DIR]", Summary: "Write a starter spec, its go:generate line, and the schema for editors",
		Examples: []string{"qgen init shop"}, Define: defineInit},
	{Name: "generate", Args: "[SPEC]", Summary: "Write the Go code of a spec, and skeletons for missing handlers",
		Examples: []string{"qgen generate", "qgen generate api/queues.yaml --out internal/queues --handlers internal/worker", "qgen generate --check"}, Define: defineGenerate},
	{Name: "check", Args: "[SPEC]", Summary: "Report a spec's errors, and warn of risky settings",
		Examples: []string{"qgen check", "qgen check queues.yaml --strict --format github", "qgen check --wrangler wrangler.toml --env staging"}, Define: defineCheck},
	{Name: "validate", Args: "[SPEC] FILE...", Summary: "Check message bodies as a consumer would, and print their keys",
		Examples: []string{"qgen validate --queue payments charge.json", "qgen validate shop.yaml --queue order-events samples/*.json"}, Define: defineValidate},
	{Name: "breaking", Args: "[SPEC] --against FILE|git:REF", Summary: "Report changes that break messages, stored claims or Go code",
		Examples: []string{"qgen breaking --against git:origin/main --format github", "qgen breaking --against old.yaml --accept key-changed:payments"}, Define: defineBreaking},
	{Name: "export", Args: "jsonschema|asyncapi|markdown|wrangler [SPEC]", Summary: "Write the contract for other tools, or what a Cloudflare Worker needs",
		Examples: []string{"qgen export markdown --out QUEUES.md", "qgen export jsonschema --out schemas --check", "qgen export wrangler"}, Define: defineExport},
	{Name: "import", Args: "asyncapi|json|wrangler FILE...", Summary: "Start a spec from an AsyncAPI document, sample payloads or a wrangler file",
		Examples: []string{"qgen import asyncapi api.yaml --out queues.yaml", "qgen import json a.json b.json --queue orders --key id", "qgen import wrangler wrangler.toml --env production"}, Define: defineImport},
	{Name: "version", Summary: "Print the version",
		Examples: []string{"qgen version"}, Define: func(_ *pflag.FlagSet, out *output) func([]string) error {
			return func(args []string) error { return printVersion(out, args) }
		}},
}

func optional(args []string, fallback string) (string, error) {
	switch len(args) {
	case 0:
		return fallback, nil
	case 1:
		return args[0], nil
	}
	return "", cli.Usagef("unexpected argument %q", args[1])
}

func defineInit(_ *pflag.FlagSet, out *output) func([]string) error {
	return func(args []string) error {
		dir, err := optional(args, ".")
		if err != nil {
			return err
		}
		report, err := generator.Init(dir)
		if err = out.report(report, err); err == nil {
			out.printf("Edit %s, then run: go generate ./...\n", escape.Unprintable(filepath.Join(dir, defaultSpec)))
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
			return cli.Usagef("--env needs --wrangler")
		default:
			report, err = generator.Check(spec)
		}
		if err = out.report(report, err); err == nil && *strict && len(report.Findings) > 0 {
			return cli.ErrReported
		}
		return err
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
			return cli.Usagef("name a file that holds a message's body")
		}
		valid, report, err := generator.Validate(spec, *queue, args)
		out.payloads = valid
		return out.report(report, err)
	}
}

func printVersion(out *output, args []string) error {
	if err := cli.NoArgs(args); err != nil {
		return err
	}
	out.printf("qgen %s, spec format 1, %s\n", cli.Version(), runtime.Version())
	return nil
}
