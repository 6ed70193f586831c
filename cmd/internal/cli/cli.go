// Package cli is what qgen and qgenctl share: commands with flags anywhere, help, and exit codes.
package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/internal/escape"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailure = 1 // or a finding
	exitUsage   = 2
)

// ErrReported is a failure of which the command has said all there is to say.
var ErrReported = errors.New("failed")

type usageError string

func (e usageError) Error() string        { return string(e) }
func (e usageError) Is(target error) bool { return target == generator.ErrUsage }

// Usagef returns an error that is caused by the arguments.
func Usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// A Command works on an E, which holds what a program's commands share.
type Command[E any] struct {
	Name          string // one word, or two
	Args, Summary string
	Examples      []string
	// Define declares the command's flags, and returns what runs once they are parsed.
	Define func(*pflag.FlagSet, *E) func(args []string) error
}

// A Program is a set of commands, one of which is called version.
type Program[E any] struct {
	Name          string
	Before, After string // the help around the list of commands
	Commands      []Command[E]
}

// Run runs the command that args name, and returns the exit code.
func (p Program[E]) Run(args []string, env *E, stdout, stderr io.Writer) int {
	err := p.dispatch(args, env, stdout, stderr)
	if err == nil {
		return exitOK
	}
	if !errors.Is(err, ErrReported) {
		_, _ = fmt.Fprintf(stderr, "%s: %s\n", p.Name, escape.Unprintable(err.Error()))
	}
	if errors.Is(err, generator.ErrUsage) {
		_, _ = fmt.Fprintf(stderr, "%s: run `%[1]s help` for the commands and their flags\n", p.Name)
		return exitUsage
	}
	return exitFailure
}

func (p Program[E]) dispatch(args []string, env *E, stdout, stderr io.Writer) error {
	// Flags go anywhere, also before the command, so all are known while we look for its name.
	all := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	help, version := all.BoolP("help", "h", false, ""), all.Bool("version", false, "")
	for _, c := range p.Commands {
		flags, _ := c.flags(new(E))
		all.AddFlagSet(flags)
	}
	if err := all.Parse(args); err != nil {
		return Usagef("%v", err)
	}
	words := all.Args()
	if len(words) > 0 && words[0] == "help" {
		*help, words = true, words[1:]
	}
	if *version {
		words, args = []string{"version"}, nil
	}
	named := func(c Command[E]) bool {
		name := strings.Fields(c.Name)
		return slices.Equal(name, words[:min(len(name), len(words))])
	}
	isGroup := func(c Command[E]) bool { return strings.HasPrefix(c.Name, words[0]+" ") }
	i := slices.IndexFunc(p.Commands, named)
	switch {
	case i < 0 && len(words) > 0 && (len(words) > 1 || !slices.ContainsFunc(p.Commands, isGroup)):
		if !slices.ContainsFunc(p.Commands, isGroup) {
			words = words[:1]
		}
		return Usagef("unknown command %q", strings.Join(words[:min(len(words), 2)], " "))
	case i < 0 && *help:
		_, err := io.WriteString(stdout, p.overview())
		return err
	case i < 0:
		_, _ = io.WriteString(stderr, p.overview()+"\n")
		return Usagef("name a command")
	}

	c := p.Commands[i]
	flags, action := c.flags(env)
	if *help {
		_, err := io.WriteString(stdout, c.help(p.Name, flags))
		return err
	}
	if err := flags.Parse(args); err != nil {
		return Usagef("%s: %v", c.Name, err)
	}
	return action(words[len(strings.Fields(c.Name)):])
}

func (c Command[E]) flags(env *E) (*pflag.FlagSet, func([]string) error) {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.SortFlags = false
	return flags, c.Define(flags, env)
}

func (p Program[E]) overview() string {
	width := 0
	for _, c := range p.Commands {
		width = max(width, len(c.Name)+2)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage:\n  %s COMMAND [ARGUMENTS] [FLAGS]\n\nCommands:\n", p.Before, p.Name)
	for _, c := range p.Commands {
		fmt.Fprintf(&b, "  %-*s%s\n", width, c.Name, c.Summary)
	}
	return b.String() + "\n" + p.After + "\n"
}

func (c Command[E]) help(program string, flags *pflag.FlagSet) string {
	text := fmt.Sprintf("%s.\n\nUsage:\n  %s\n", c.Summary, strings.TrimSpace(program+" "+c.Name+" "+c.Args))
	if flags.HasFlags() {
		text += "\nFlags:\n" + flags.FlagUsagesWrapped(100)
	}
	return text + "\nExamples:\n  " + strings.Join(c.Examples, "\n  ") + "\n"
}
