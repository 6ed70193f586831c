package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
	"github.com/qgen-go/qgen/generator"
)

// These name the rows of the tables for decoding and generating.
const (
	qgenDecode   = "qgen: decode, validate, key"
	jsonDecode   = "encoding/json: decode"
	generate100  = "qgen generate, 100 messages"
	generate1000 = "qgen generate, 1,000 messages"
	formatOutput = "gofmt -l on that output"
)

// decode measures how long qgen and encoding/json take to read one payment.
func (b *bench) decode(context.Context) error { return b.profile(b.timeDecoders) }

func (b *bench) timeDecoders() error {
	body, err := json.Marshal(workload{}.payment(0))
	if err != nil {
		return err
	}

	for name, decode := range map[string]func() error{
		qgenDecode: func() error {
			_, err := payments.Key(body)
			return err
		},
		jsonDecode: func() error { return json.Unmarshal(body, new(payments.Payment)) },
	} {
		const n = 100_000
		start := time.Now()
		for range n {
			if err := decode(); err != nil {
				return err
			}
		}
		b.results.record(decodeTime, name, time.Since(start).Seconds()*1e6/n)
	}
	return nil
}

// spec returns a spec with n messages, each on a queue of its own with a consumer.
func spec(n int) []byte {
	var messages, queues strings.Builder
	for i := range n {
		fmt.Fprintf(&messages, `  Payment%d:
    key: [order_id]
    must_match: [amount, currency]
    fields:
      order_id: int64
      amount: {type: int64, min: 1}
      currency: Currency
      customer: uuid
      placed_at: timestamp
      note: {type: string, max_length: 500}
`, i)
		fmt.Fprintf(&queues, "  payments-%d:\n    message: Payment%[1]d\n    consumer: {effect: transactional}\n", i)
	}
	const layout = "version: 1\npackage: many\ntypes:\n  Currency: {enum: [EUR, USD]}\nmessages:\n%squeues:\n%s"
	return fmt.Appendf(nil, layout, &messages, &queues)
}

// generate measures the compiled qgen on a small and a large spec, and gofmt on the large output. Each run of qgen
// writes the generated file from scratch, and writes no skeletons.
func (b *bench) generate(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "qgenbench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	program, err := goCommand(ctx, "tool", "-n", "qgen")
	if err != nil {
		return err
	}
	root, err := goCommand(ctx, "env", "GOROOT")
	if err != nil {
		return err
	}
	// Run the program once, so that no timed run has to read it from disk.
	if err := exec.CommandContext(ctx, program, "version").Run(); err != nil {
		return err
	}

	for _, size := range []struct {
		name     string
		messages int
	}{{generate100, 100}, {generate1000, 1000}} {
		_ = os.Remove(filepath.Join(dir, "queues.gen.go")) // the first time, there is none
		if err := os.WriteFile(filepath.Join(dir, "queues.yaml"), spec(size.messages), 0o600); err != nil {
			return err
		}
		if err := b.timeCommand(ctx, size.name, dir, program, "generate", "--handlers", "none"); err != nil {
			return err
		}
	}
	err = b.timeCommand(ctx, formatOutput, dir, filepath.Join(root, "bin", "gofmt"), "-l", "queues.gen.go")
	if err != nil || b.cpuProfile == "" {
		return err
	}

	// A profile covers only this process, so generate once more in it.
	return b.profile(func() error {
		_, err := generator.Generate(filepath.Join(dir, "queues.yaml"), generator.Options{NoHandlers: true})
		return err
	})
}

// timeCommand runs a program in dir, and records its time and its peak memory under name.
func (b *bench) timeCommand(ctx context.Context, name, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Stderr = os.Stderr

	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	b.results.record(generateTime, name, time.Since(start).Seconds())
	b.results.record(generateMemory, name, peakMB(cmd.ProcessState))
	return nil
}

// goCommand runs the go command, and returns its output.
func goCommand(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// peakMB returns the peak memory of a child process. The kernel never reports less than what the parent used when it
// started the child.
func peakMB(p *os.ProcessState) float64 {
	peak := float64(p.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024 // macOS counts bytes, and other systems kilobytes
	}
	return peak / 1e6
}
