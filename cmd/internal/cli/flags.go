package cli

import (
	"errors"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Choice defines a flag that takes one of choices, and stores it in *value. The default is what *value holds now.
func Choice(flags *pflag.FlagSet, value *string, name, usage string, choices ...string) {
	flags.Var(choice{value: value, choices: choices}, name, usage)
}

// A choice implements [pflag.Value].
type choice struct {
	value   *string
	choices []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.choices, "|") }

func (c choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		last := len(c.choices) - 1
		return errors.New("want " + strings.Join(c.choices[:last], ", ") + " or " + c.choices[last])
	}
	*c.value = value
	return nil
}

// parseFlags parses args. It returns the names of the flags that take one value, and were given different ones.
func parseFlags(flags *pflag.FlagSet, args []string) (repeated []string, _ error) {
	given := map[string]string{}
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, takesSeveral := flag.Value.(pflag.SliceValue)
		earlier, wasGiven := given[flag.Name]
		if wasGiven && earlier != value && !takesSeveral && !slices.Contains(repeated, flag.Name) {
			repeated = append(repeated, flag.Name)
		}
		given[flag.Name] = value
		return flags.Set(flag.Name, value)
	})
	return repeated, err
}

// NoArgs returns a usage error if there is an argument. It is for a command that takes none.
func NoArgs(args []string) error {
	if len(args) > 0 {
		return Usagef("unexpected argument %q", args[0])
	}
	return nil
}

// Version returns the version of the module that the running program was built from, or "(devel)".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Replace == nil {
		return info.Main.Version
	}
	return "(devel)"
}
