// Qgen turns a YAML spec of queues into typed Go producers and consumers.
// Run `qgen help` for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
)

// The exit codes.
const (
	exitOK      = 0
	exitFinding = 1 // or any other failure
	exitUsage   = 2
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	out := &output{stdout: stdout, stderr: stderr, format: "text"}
	err := dispatch(args, out)
	switch {
	case errors.Is(err, generator.ErrUsage):
		out.errorf("%v", err)
		out.errorf("run `qgen help` for the commands and their flags")
		return exitUsage
	case err != nil:
		out.errorf("%v", err)
		return exitFinding
	case out.failed:
		return exitFinding
	}
	return exitOK
}

type usageError string

func (e usageError) Error() string        { return string(e) }
func (e usageError) Is(target error) bool { return target == generator.ErrUsage }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

func dispatch(args []string, out *output) error {
	// Flags go anywhere, also before the command, so all are known while we look for its name.
	all := pflag.NewFlagSet("qgen", pflag.ContinueOnError)
	help, version := all.BoolP("help", "h", false, ""), all.Bool("version", false, "")
	for _, c := range commands {
		flags, _ := c.flags(&output{})
		all.AddFlagSet(flags)
	}
	if err := all.Parse(args); err != nil {
		return usagef("%v", err)
	}
	words := all.Args()
	if len(words) > 0 && words[0] == "help" {
		*help, words = true, words[1:]
	}
	switch {
	case *version:
		return printVersion(out, nil)
	case len(words) == 0 && *help:
		out.printf("%s", overview())
		return nil
	case len(words) == 0:
		_, _ = io.WriteString(out.stderr, overview()+"\n")
		return usagef("name a command")
	}

	i := slices.IndexFunc(commands, func(c command) bool { return c.name == words[0] })
	if i < 0 {
		return usagef("unknown command %q", words[0])
	}
	flags, action := commands[i].flags(out)
	if *help {
		out.printf("%s", commands[i].help(flags))
		return nil
	}
	if err := flags.Parse(args); err != nil {
		return usagef("%s: %v", words[0], err)
	}
	return action(words[1:])
}
