// Qgen turns a YAML spec of queues into typed Go producers and consumers.
// Run `qgen help` for its commands.
package main

import (
	"os"

	"github.com/qgen-go/qgen/cmd/internal/cli"
)

var program = cli.Program[output]{
	Name:     "qgen",
	Before:   "qgen turns a YAML spec of queues into typed Go producers and consumers.",
	Commands: commands,
	After: "Examples:\n  qgen init shop && go generate ./...\n  qgen help generate\n\n" +
		"SPEC is " + defaultSpec + " by default. The exit code is 0 for success, 1 for a finding or a\n" +
		"failure, and 2 for wrong usage.",
}

func main() {
	out := &output{stdout: os.Stdout, stderr: os.Stderr, format: "text"}
	os.Exit(program.Run(os.Args[1:], out, os.Stdout, os.Stderr))
}
