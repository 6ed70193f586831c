// Package cli runs the commands of qgen and qgenctl. It finds the command that the arguments name, lets
// flags stand anywhere among them, prints help, and turns errors into exit codes.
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
	exitFailure = 1 // The command failed, or it reported a finding.
	exitUsage   = 2
)

// ErrReported makes the program exit with a failure and print nothing more. A command returns it once
// it has printed what went wrong.
var ErrReported = errors.New("failed")

// A usageError matches [generator.ErrUsage], so that one check finds the usage errors of both packages.
type usageError string

func (e usageError) Error() string        { return string(e) }
func (e usageError) Is(target error) bool { return target == generator.ErrUsage }

// Usagef returns an error for wrong arguments or flags, which makes the program exit with the code 2.
func Usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// A Command is one command of a [Program]. E holds what the program's commands share, such as their output.
type Command[E any] struct {
	Name     string // one word, or two for a command in a group
	Args     string // the arguments as the help shows them, such as "[SPEC]"
	Summary  string // one sentence, without its full stop
	Examples []string
	// RefusesRepeats makes it wrong usage to repeat a flag that takes one value. Otherwise the last value counts and a
	// note says so, because scripts for the commands of the first release may depend on that.
	RefusesRepeats bool
	// Define declares the command's flags, and returns the function that runs once they are parsed.
	// It must have no other effect, as it is also called for commands that do not run.
	Define func(*pflag.FlagSet, *E) func(args []string) error
}

// define returns the command's flags, and the function that runs it on env.
func (c Command[E]) define(env *E) (*pflag.FlagSet, func(args []string) error) {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.SortFlags = false
	run := c.Define(flags, env)
	return flags, run
}

// A Program is a set of commands. One of them must be called version, as the flag --version runs it.
type Program[E any] struct {
	Name     string
	Before   string // the help text before the list of commands
	After    string // the help text after that list
	Commands []Command[E]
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

// dispatch runs the command that args name, or prints help.
func (p Program[E]) dispatch(args []string, env *E, stdout, stderr io.Writer) error {
	line, err := p.parse(args)
	if err != nil {
		return err
	}

	command, found := p.find(line.words)
	if !found {
		return p.noCommand(line, stdout, stderr)
	}

	flags, run := command.define(env)
	if line.wantsHelp {
		_, err := io.WriteString(stdout, command.help(p.Name, flags))
		return err
	}

	// Parse the arguments a second time, so that the flags of other commands are refused.
	repeated, err := parseFlags(flags, line.args)
	if err != nil {
		return Usagef("%s: %v", command.Name, err)
	}
	for _, name := range repeated {
		if command.RefusesRepeats {
			return Usagef("%s takes --%s only once; run it once for each value", command.Name, name)
		}
		_, _ = fmt.Fprintf(stderr, "%s: %s takes one --%s, and uses only the last\n", p.Name, command.Name, name)
	}
	words := line.words
	if line.args != nil {
		words = flags.Args() // The first pass may have taken the value of a flag for a word.
	}
	return run(words[min(len(strings.Fields(command.Name)), len(words)):])
}

// A commandLine is a program's arguments, before it is known which command they name.
type commandLine struct {
	args      []string // the arguments for the command's own flag set to parse
	words     []string // the arguments that are not flags: the command's name, and then its arguments
	wantsHelp bool
}

// parse separates the words of args from their flags. A flag may come before the command's name, so it
// accepts the flags of every command.
func (p Program[E]) parse(args []string) (commandLine, error) {
	all := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	help := all.BoolP("help", "h", false, "")
	version := all.Bool("version", false, "")
	for _, c := range p.Commands {
		flags, _ := c.define(new(E))
		addFlags(all, flags)
	}
	if err := all.Parse(args); err != nil {
		return commandLine{}, Usagef("%v", err)
	}

	line := commandLine{args: args, words: all.Args(), wantsHelp: *help}
	if len(line.words) > 0 && line.words[0] == "help" {
		line.wantsHelp = true
		line.words = line.words[1:]
	}
	if *version {
		line.args = nil
		line.words = []string{"version"}
	}
	return line, nil
}

// addFlags adds the flags of a command to those of all commands. If a flag takes a value in one command and none in
// another, its value becomes optional, and may be any text.
func addFlags(all, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		known := all.Lookup(flag.Name)
		switch {
		case known == nil:
			all.AddFlag(flag)
		case known.NoOptDefVal != flag.NoOptDefVal:
			known.Value, known.NoOptDefVal = anyText{}, "true"
		}
	})
}

// anyText is a [pflag.Value] that accepts every value, and keeps none.
type anyText struct{}

func (anyText) String() string   { return "" }
func (anyText) Type() string     { return "string" }
func (anyText) Set(string) error { return nil }

// find returns the first command whose name words start with.
func (p Program[E]) find(words []string) (Command[E], bool) {
	for _, c := range p.Commands {
		name := strings.Fields(c.Name)
		if len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return c, true
		}
	}
	return Command[E]{}, false
}

// noCommand answers a command line that names no command. If it has no words, or only the name of a
// group, the answer is the list of commands.
func (p Program[E]) noCommand(line commandLine, stdout, stderr io.Writer) error {
	words := line.words
	switch {
	case len(words) > 0 && !p.isGroup(words[0]):
		return Usagef("unknown command %q", words[0])
	case len(words) > 1:
		return Usagef("unknown command %q", words[0]+" "+words[1])
	case line.wantsHelp:
		_, err := io.WriteString(stdout, p.overview())
		return err
	}
	_, _ = io.WriteString(stderr, p.overview()+"\n")
	return Usagef("name a command")
}

// isGroup reports whether word is the first of the two words of a command's name.
func (p Program[E]) isGroup(word string) bool {
	return slices.ContainsFunc(p.Commands, func(c Command[E]) bool { return strings.HasPrefix(c.Name, word+" ") })
}
