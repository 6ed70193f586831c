package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// helpWidth is the column at which the descriptions of flags are wrapped.
const helpWidth = 100

// overview returns the program's help, which lists its commands.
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

// help returns the help of one command.
func (c Command[E]) help(program string, flags *pflag.FlagSet) string {
	usage := strings.TrimSpace(program + " " + c.Name + " " + c.Args)
	text := fmt.Sprintf("%s.\n\nUsage:\n  %s\n", c.Summary, usage)
	if flags.HasFlags() {
		text += "\nFlags:\n" + flags.FlagUsagesWrapped(helpWidth)
	}
	return text + "\nExamples:\n  " + strings.Join(c.Examples, "\n  ") + "\n"
}
