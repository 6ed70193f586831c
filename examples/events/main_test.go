//go:build unix

package main

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// runExample runs the README's command, and calls onLine with each line of its output and the id of its process
// group. It fails the test if the command leaves a process or a file behind.
func runExample(t *testing.T, onLine func(line string, group int)) error {
	// Listing the services' files makes go test run again when one of them changes.
	if err := filepath.WalkDir(".", func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		t.Fatal(err)
	}

	temp := t.TempDir()
	cmd := exec.Command("go", "run", "./examples/events")
	cmd.Dir = "../.."
	cmd.Env = append(cmd.Environ(), "TMPDIR="+temp)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	group := cmd.Process.Pid

	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		onLine(lines.Text(), group)
	}
	runErr := cmd.Wait()

	if err := syscall.Kill(-group, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		t.Error("a process was left running")
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("files were left: %v, %v", left, err)
	}
	return runErr
}

func TestOutputIsThatOfTheReadme(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(readme), "```text\n")
	block, _, _ = strings.Cut(block, "\n```")
	want := strings.Split(block, "\n")

	var got []string
	if err := runExample(t, func(line string, _ int) { got = append(got, line) }); err != nil {
		t.Error(err)
	}
	if !slices.Equal(normalize(got), normalize(want)) {
		t.Errorf("the output is not the README's:\n%s", strings.Join(got, "\n"))
	}
}

// normalize removes from an output what can differ between two correct runs.
func normalize(lines []string) []string {
	port := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	var kept, cancellations []string
	for _, line := range lines {
		switch {
		case strings.Contains(line, "attempt failed") && slices.Contains(kept, line):
			// On a slow machine, order 2 is retried before the lamp is free.
		case strings.HasSuffix(line, "fulfilment/cancelled:1"):
			// This is logged after its commit, so order 2's next attempt can be logged first.
			cancellations = append(cancellations, line)
		default:
			kept = append(kept, port.ReplaceAllString(line, "ADDRESS"))
		}
	}
	return append(kept, cancellations...)
}

func TestCtrlCLeavesNothingBehind(t *testing.T) {
	interrupted := false
	// The command's error does not matter: it has none if it has finished before the signal.
	_ = runExample(t, func(line string, group int) {
		if !interrupted && strings.Contains(line, "attempt failed") {
			interrupted = true
			_ = syscall.Kill(-group, syscall.SIGINT) // as a terminal does
		}
	})
	if !interrupted {
		t.Error("the example has ended before all services were running")
	}
}
