package compat_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/generator"
)

const (
	// maxWait is how long a test waits for something that must happen.
	maxWait = 90 * time.Second
	// pollInterval is how often it checks meanwhile.
	pollInterval = 25 * time.Millisecond
)

// scratch holds the release's source, and the programs that the tests share.
var scratch string

func TestMain(m *testing.M) {
	if os.Getenv(killAfterVariable) != "" {
		if err := migrateUntilKilled(os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}

	var err error
	scratch, err = os.MkdirTemp("", "qgen-compat")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// A build is a set of programs that were compiled from one version of qgen.
type build struct {
	name    string
	compile func() error // compiles at the first call, and returns the same result after that
}

var (
	// release has qgen, qgenctl, service and vectors, all built from the release's source.
	release = build{"release", sync.OnceValue(compileRelease)}
	// today has the same programs, with code from today's generator on today's runtime.
	today = build{"today", sync.OnceValue(compileToday)}
	// upgraded has vectors, with the code that the release generated on today's runtime.
	upgraded = build{"upgraded", sync.OnceValue(compileUpgraded)}
)

// command returns a call of one of the build's programs.
func (b build) command(ctx context.Context, t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	ok(t, b.compile())
	return exec.CommandContext(ctx, filepath.Join(scratch, b.name, program), args...)
}

// run runs a program that must succeed, and returns its standard output.
func (b build) run(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	ok(t, b.compile())
	ctx, cancel := context.WithTimeout(t.Context(), maxWait)
	defer cancel()

	var stderr bytes.Buffer
	cmd := b.command(ctx, t, program, args...)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s of %s, with %q: %v\n%s%s", program, b.name, args, err, out, &stderr)
	}
	return out
}

// releaseSource returns the folder into which compileRelease unpacks the release.
func releaseSource() string { return filepath.Join(scratch, "source") }

// compileRelease builds the release's programs. It also compiles the packages shop and adapter, which shows that they
// use nothing newer than the release. It uses today's go.mod, so that no dependency is compiled twice.
func compileRelease() error {
	archive, err := zip.OpenReader("release1/testdata/source.zip")
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	dir := releaseSource()
	err = errors.Join(
		os.CopyFS(dir, archive),
		os.CopyFS(filepath.Join(dir, "internal/compat/release1"), os.DirFS("release1")),
		copyFile("../../go.mod", dir),
		copyFile("../../go.sum", dir),
	)
	if err != nil {
		return err
	}
	return goBuild(dir, "release", "-tags=release1", "./cmd/qgen", "./cmd/qgenctl", "./internal/compat/release1/...")
}

func compileUpgraded() error { return goBuild(".", "upgraded", "./release1/vectors") }

// compileToday builds today's programs. It generates code into the scratch folder, and uses an overlay to make the
// compiler read that code in place of the stored code.
func compileToday() error {
	replace := map[string]string{}
	for _, program := range []string{"service", "vectors"} {
		code, err := generateInto(program, filepath.Join("release1", program, "queues.yaml"))
		if err != nil {
			return err
		}
		replace[filepath.Join("release1", program, "queues.gen.go")] = code
	}

	overlay, err := writeOverlay("today", replace)
	if err != nil {
		return err
	}
	return goBuild(".", "today", "-overlay="+overlay,
		"../../cmd/qgen", "../../cmd/qgenctl", "./release1/service", "./release1/vectors")
}

// generateInto runs today's generator on a spec. It returns the file with the code, in a new scratch folder.
func generateInto(folder, spec string) (code string, _ error) {
	out := filepath.Join(scratch, "generated", folder)
	report, err := generator.Generate(spec, generator.Options{Out: out, NoHandlers: true})
	if err != nil || report.Failed() {
		return "", errors.Join(err, fmt.Errorf("today's generator refuses %s: %v", spec, report.Findings))
	}
	return filepath.Join(out, "queues.gen.go"), nil
}

// writeOverlay returns a file for the flag -overlay of go build, with which it reads each value in place of its key.
func writeOverlay(name string, replace map[string]string) (file string, _ error) {
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	file = filepath.Join(scratch, name+".json")
	return file, os.WriteFile(file, text, 0o600)
}

// goBuild runs go build in dir, and puts the programs in the scratch folder of the build with the given name.
func goBuild(dir, name string, args ...string) error {
	out := filepath.Join(scratch, name) + string(filepath.Separator)
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", out}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: go build %s: %w\n%s", name, strings.Join(args, " "), err, output)
	}
	return nil
}

func copyFile(file, dir string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, filepath.Base(file)), data, 0o600)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	return data
}
