package compat_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// A flagHelp is what `help COMMAND` says about a flag, apart from its description.
type flagHelp struct {
	shorthand string
	value     string // a placeholder, or choices with | between them; empty if the flag takes no value
	byDefault string
}

// These parse the output of `help`.
var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)?)  +[A-Z]`)
	// flagLine captures a flag's shorthand, name, value and description.
	flagLine = regexp.MustCompile(
		`(?m)^  (?:-(\w), |    )--([\w-]+)(?:\[=true\|false\]| (\S+))?  (.*(?:\n {8,}.*)*)`)
	flagStart   = regexp.MustCompile(`(?m)^ {2,6}-`)
	flagDefault = regexp.MustCompile(`\(default\s+([^)]*)\)$`)
)

// commands returns the commands that a program's help lists.
func (b build) commands(t *testing.T, program string) (names []string) {
	for _, match := range commandLine.FindAllStringSubmatch(string(b.run(t, nil, program, "help")), -1) {
		names = append(names, match[1])
	}
	if !slices.Contains(names, "version") {
		t.Fatalf("cannot read the commands in the help of %s: got %q", program, names)
	}
	return names
}

// flags returns the flags that a command's help lists, by name.
func (b build) flags(t *testing.T, program, command string) map[string]flagHelp {
	help := b.run(t, nil, program, append([]string{"help"}, strings.Fields(command)...)...)
	flags := map[string]flagHelp{}
	for _, match := range flagLine.FindAllStringSubmatch(string(help), -1) {
		f := flagHelp{shorthand: match[1], value: match[3]}
		if value := flagDefault.FindStringSubmatch(match[4]); value != nil {
			f.byDefault = value[1]
		}
		flags[match[2]] = f
	}
	if lines := len(flagStart.FindAll(help, -1)); lines != len(flags) {
		t.Fatalf("only %d of %d flags could be read in this help:\n%s", len(flags), lines, help)
	}
	return flags
}

// accepts reports whether every use of the flag old still means the same with f.
func (f flagHelp) accepts(old flagHelp) bool {
	if strings.Contains(f.value, "|") {
		for choice := range strings.SplitSeq(old.value, "|") {
			if !slices.Contains(strings.Split(f.value, "|"), choice) {
				return false
			}
		}
	}
	keepsShorthand := old.shorthand == "" || f.shorthand == old.shorthand
	keepsValue := (f.value == "") == (old.value == "")
	return keepsShorthand && keepsValue && f.byDefault == old.byDefault
}

// correctedDefaults lists the flags whose default in the release gave a wrong result, with today's default.
var correctedDefaults = map[string]string{
	// The default was db, even for a queue that nobody read there. Now the message goes where the consumer reads.
	"qgenctl send --broker": "",
}

func TestCommandsAndFlags(t *testing.T) {
	calls := readCalls(t)
	for _, program := range []string{"qgen", "qgenctl"} {
		current := today.commands(t, program)
		for _, command := range release.commands(t, program) {
			if slices.Contains(current, command) {
				compareFlags(t, program, command, calls)
			} else {
				t.Errorf("%s %s is gone", program, command)
			}
		}
	}
}

// compareFlags checks that a command still has each flag of the release, and that some call uses each.
func compareFlags(t *testing.T, program, command string, calls []call) {
	name := program + " " + command
	flags := today.flags(t, program, command)
	for flag, old := range release.flags(t, program, command) {
		if corrected, exists := correctedDefaults[name+" --"+flag]; exists {
			old.byDefault = corrected
		}
		if f, exists := flags[flag]; !exists {
			t.Errorf("%s --%s is gone", name, flag)
		} else if !f.accepts(old) {
			t.Errorf("%s --%s was %+v, and is %+v", name, flag, old, f)
		}
		if !slices.ContainsFunc(calls, func(c call) bool { return c.uses(name, flag) }) {
			t.Errorf("no call in %s uses %s --%s", callsPath, name, flag)
		}
	}
}

const callsPath = "release1/testdata/commands.txtar"

// A call is a line of commands.txtar: a command line, and the exit code that it must have.
type call struct {
	exitCode int
	line     string
}

func (c call) uses(command, flag string) bool {
	return strings.HasPrefix(c.line, command+" ") && slices.Contains(strings.Fields(c.line), "--"+flag)
}

func readCalls(t *testing.T) (calls []call) {
	for line := range strings.Lines(string(txtar.Parse(readFile(t, callsPath)).Comment)) {
		code, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if code == "" || code == "#" {
			continue
		}
		exitCode, err := strconv.Atoi(code)
		ok(t, err)
		calls = append(calls, call{exitCode, rest})
	}
	return calls
}

// runCalls runs the calls in a new folder that has the release's SQLite dump, and returns the JSON that each printed.
func (b build) runCalls(t *testing.T, calls []call) []any {
	db := sqliteStore.restore(t)
	dir := filepath.Dir(db.dsn)
	ok(t, txtar.Write(txtar.Parse(readFile(t, callsPath)), dir))

	outputs := make([]any, len(calls))
	for i, c := range calls {
		words := strings.Fields(c.line)
		var stdout, stderr bytes.Buffer
		cmd := b.command(t.Context(), t, words[0], words[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "QGEN_DB="+filepath.Base(db.dsn))
		cmd.Stdout = &stdout
		cmd.Stderr = &stderr

		if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
			ok(t, err)
		}
		if code := cmd.ProcessState.ExitCode(); code != c.exitCode {
			t.Errorf("%s, of %s: exit code %d, want %d\n%s%s", c.line, b.name, code, c.exitCode, &stdout, &stderr)
		}
		if strings.Contains(c.line, "--format json") {
			if err := json.Unmarshal(stdout.Bytes(), &outputs[i]); err != nil {
				t.Errorf("%s, of %s: %v\n%s%s", c.line, b.name, err, &stdout, &stderr)
			}
		}
	}
	return outputs
}

func TestExitCodesAndJSON(t *testing.T) {
	calls := readCalls(t)
	old := release.runCalls(t, calls)
	current := today.runCalls(t, calls)
	for i, c := range calls {
		if problem := missingFrom(current[i], old[i], "$"); problem != "" {
			t.Errorf("%s: %s", c.line, problem)
		}
	}

	printed, err := json.Marshal(old)
	ok(t, err)
	for _, member := range declaredMembers(t) {
		if !bytes.Contains(printed, fmt.Appendf(nil, "%q:", member)) {
			t.Errorf("no call in %s prints the member %q", callsPath, member)
		}
	}
}

var jsonTag = regexp.MustCompile("`json:\"(\\w+)")

// declaredMembers returns the name of each JSON member that the release's source declares for its output.
func declaredMembers(t *testing.T) (names []string) {
	source := os.DirFS(releaseSource())
	files, err := fs.Glob(source, "cmd/*/*.go")
	ok(t, err)
	for _, file := range append(files, "generator/validate.go", "generator/internal/finding/finding.go") {
		text, err := fs.ReadFile(source, file)
		ok(t, err)
		for _, match := range jsonTag.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

// freeMember matches the path of a member that must keep its type but may change its value: text for people,
// positions in a file, and whatever depends on the time or the version.
var freeMember = regexp.MustCompile(
	`(findings\[\]\.(message|line|column)|\.(text|why|sql|version|since|\w+_at|oldest_age_seconds))$`)

// missingFrom describes the first part of the JSON value old that current lacks, or returns "". Additional members and
// items are allowed.
func missingFrom(current, old any, path string) string {
	changed := fmt.Sprintf("%s was %#v, and is %#v", path, old, current)
	if fmt.Sprintf("%T", current) != fmt.Sprintf("%T", old) {
		return changed
	}
	switch old := old.(type) {
	case map[string]any:
		for name, value := range old {
			if problem := missingFrom(current.(map[string]any)[name], value, path+"."+name); problem != "" {
				return problem
			}
		}
	case []any:
		for _, item := range old {
			keeps := func(candidate any) bool { return missingFrom(candidate, item, path+"[]") == "" }
			if !slices.ContainsFunc(current.([]any), keeps) {
				return fmt.Sprintf("%s had the item\n%v\nand has\n%v", path, item, current)
			}
		}
	default:
		if current != old && !freeMember.MatchString(path) {
			return changed
		}
	}
	return ""
}
