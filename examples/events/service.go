package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// build builds the modules with the given names, and puts their programs into dir.
func build(ctx context.Context, dir string, names ...string) error {
	list := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "github.com/qgen-go/qgen/examples/events")
	list.Stderr = os.Stderr
	source, err := list.Output()
	if err != nil {
		return fmt.Errorf("find the services, which needs a checkout of qgen as the working directory: %w", err)
	}

	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The build has no context, as killing it would leave its compilers running. Ctrl-C reaches all of them.
		cmd := exec.Command("go", "build", "-buildvcs=false", "-o", dir, ".")
		cmd.Dir = filepath.Join(strings.TrimSpace(string(source)), name)
		cmd.Env = append(cmd.Environ(), "GOTMPDIR="+dir) // An interrupted build leaves its temporary files.
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
	}
	return nil
}

// A service is a running program that logs JSON lines to its standard output.
type service struct {
	name string
	cmd  *exec.Cmd
	log  *bufio.Scanner
}

// A logLine holds the parts of a line of the log that are shown.
type logLine struct {
	Msg, Key, Error, Address string
}

// start starts the program. It runs until stop is called or ctx ends.
func (s *service) start(ctx context.Context, dir, database string) error {
	s.cmd = exec.CommandContext(ctx, filepath.Join(dir, s.name))
	s.cmd.Env = append(os.Environ(), "DATABASE="+database, "ADDRESS=127.0.0.1:0")
	s.cmd.Stderr = os.Stderr
	s.cmd.Cancel = s.interrupt
	s.cmd.WaitDelay = 10 * time.Second // This long after ctx has ended, the program is killed.

	stdout, err := s.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.log = bufio.NewScanner(stdout)
	return s.cmd.Start()
}

// await prints the log up to the next line with the given message, and returns that line.
// For an empty message it does nothing.
func (s *service) await(message string) (logLine, error) {
	if message == "" {
		return logLine{}, nil
	}
	for s.log.Scan() {
		if line := s.printLine(); line.Msg == message {
			return line, nil
		}
	}
	return logLine{}, fmt.Errorf("%s has ended without logging %q", s.name, message)
}

// stop asks the program to shut down, prints the rest of its log, and waits for it to end.
func (s *service) stop() error {
	_ = s.interrupt() // This fails only if the program has ended, and Wait says why it has.
	for s.log.Scan() {
		s.printLine()
	}
	if err := s.cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *service) interrupt() error {
	return s.cmd.Process.Signal(os.Interrupt)
}

// printLine prints the line that was scanned last, and returns it.
func (s *service) printLine() logLine {
	var line logLine
	if err := json.Unmarshal(s.log.Bytes(), &line); err != nil {
		line.Msg = s.log.Text()
	}
	text := fmt.Sprintf("  %-11s %-18s %s  %s", s.name, line.Msg, cmp.Or(line.Key, line.Address), line.Error)
	fmt.Println(strings.TrimRight(text, " "))
	return line
}
