// Package clitest has the testscript commands that the tests of qgen and qgenctl share.
package clitest

import (
	"errors"
	"os/exec"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
)

// Exit returns the testscript command "exit CODE ARGS...", which runs program with ARGS, and fails the
// script unless the exit code is CODE.
func Exit(program string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		want := args[0]
		err := ts.Exec(program, args[1:]...)

		code := 0
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code = exit.ExitCode()
		}
		if strconv.Itoa(code) != want {
			ts.Fatalf("exit code %d, want %s", code, want)
		}
	}
}
