package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A step is one measurement in a round. The flag -only selects steps by name.
type step struct {
	name       string
	onPostgres bool
	run        func(context.Context) error
}

// largeContenders also drain a backlog of ten times the size.
var largeContenders = []contender{pgDefault, pgGroup, liteGroup}

// largeRounds is how many rounds include the large drains, which take long.
const largeRounds = 1

// stepGroups returns every step. Steps that are compared with each other are in one group, and so run close together
// in time.
func (b *bench) stepGroups() [][]step {
	drainSmall := func(ctx context.Context, c contender) error { return b.drain(ctx, c, b.messages, 0) }
	drainLarge := func(ctx context.Context, c contender) error { return b.drain(ctx, c, 10*b.messages, b.storedClaims) }

	var orderedDrains []step
	for _, set := range orderedSets {
		orderedDrains = append(orderedDrains, stepsFor("drain", drainSmall, set.ordered, set.blocked)...)
	}

	return [][]step{
		{{name: "generate", run: b.generate}, {name: "decode", run: b.decode}},
		slices.Concat(
			stepsFor("drain", drainSmall,
				pgDefault, pgGroup, pgGroupFailing, pgRiver, pgWatermill, pgWatermillBatch, pgWatermill1000, pgNoQueue,
				liteDefault, liteGroup, liteGroupFailing, liteGoqite, liteNoQueue),
			orderedDrains,
			stepsFor("large", drainLarge, largeContenders...),
		),
		stepsFor("send", b.sends, pgDefault, pgRiver, pgWatermill, liteDefault, liteGoqite),
		stepsFor("latency", b.latency, pgDefault, pgRiver),
	}
}

// stepsFor returns a step for each contender.
func stepsFor(name string, run func(context.Context, contender) error, contenders ...contender) (steps []step) {
	for _, c := range contenders {
		steps = append(steps, step{
			name:       fmt.Sprint(name, " ", c),
			onPostgres: c.postgres,
			run:        func(ctx context.Context) error { return run(ctx, c) },
		})
	}
	return steps
}

// runRounds runs the selected steps, one group after another. Each round after the first has a random order.
func (b *bench) runRounds(ctx context.Context) error {
	for _, steps := range b.stepGroups() {
		steps = slices.DeleteFunc(steps, func(s step) bool {
			lacksServer := s.onPostgres && b.postgres == ""
			return lacksServer || !b.selected.MatchString(s.name)
		})

		for round := range b.rounds {
			for _, s := range steps {
				if round >= largeRounds && strings.HasPrefix(s.name, "large") {
					continue
				}
				log.Printf("round %d of %d: %s", round+1, b.rounds, s.name)
				if err := b.runInChild(ctx, s); err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
			}
			rand.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		}
	}

	if len(b.results) == 0 {
		return fmt.Errorf("no step matches %q", b.selected)
	}
	return nil
}

// stepVariable is the environment variable that tells a child process which step to run.
const stepVariable = "QGEN_BENCH_STEP"

// runInChild runs a step in a child process, so that no step inherits another's heap, and records its results.
func (b *bench) runInChild(ctx context.Context, s step) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stepVariable+"="+s.name)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets the child drop its database
	out, err := cmd.Output()
	if err != nil {
		return err
	}

	var figures results
	if err := json.Unmarshal(out, &figures); err != nil {
		return err
	}
	for _, f := range figures {
		b.results.record(f.Measure, f.Of, f.Median)
	}
	return nil
}

// runStep is the work of a child process. It runs one step, and prints the results as JSON.
func (b *bench) runStep(ctx context.Context, name string) error {
	steps := slices.Concat(b.stepGroups()...)
	i := slices.IndexFunc(steps, func(s step) bool { return s.name == name })
	if err := steps[i].run(ctx); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(b.results)
}
