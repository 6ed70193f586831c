// Bench compares qgen with other queues for Go. Run it in its own folder; docs/performance.md has the method.
//
// It runs in rounds, each of which takes every step once, in a child process. The steps are listed in steps.go, and
// the queues that are compared in system.go.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
)

// A bench holds the settings of a run, and its results so far.
type bench struct {
	postgres string         // the URL of the server, or empty to measure only SQLite
	selected *regexp.Regexp // matches the names of the steps to run
	rounds   int

	messages        int // for a drain
	storedClaims    int // for a drain of a large backlog
	blockedMessages int // behind a blocked order key
	pings           int // messages for a measurement of latency

	asJSON     bool
	plotFile   string
	cpuProfile string

	results results
}

func main() {
	log.SetFlags(0)
	b := parseFlags()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once

	var err error
	if name := os.Getenv(stepVariable); name != "" {
		err = b.runStep(ctx, name)
	} else {
		err = b.runAndReport(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// parseFlags reads the command line. If that is wrong, it prints the usage and exits.
func parseFlags() *bench {
	b := &bench{messages: 20_000, storedClaims: 1_000_000, blockedMessages: 100_000, pings: 500}
	flag.StringVar(&b.postgres, "postgres", os.Getenv("QGEN_TEST_POSTGRES"),
		"the `URL` of a server on which to create databases; by default $QGEN_TEST_POSTGRES")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to run everything")
	flag.StringVar(&b.cpuProfile, "cpuprofile", "", "write a profile of the last drain to this `file`")
	quick := flag.Bool("quick", false, "one round at a tenth of the size, which shows that it works and little more")
	only := flag.String("only", "",
		"run only the steps that match this `regexp`, such as 'drain PostgreSQL: (qgen|River)$'")
	flag.BoolVar(&b.asJSON, "json", false, "print every figure as JSON")
	flag.StringVar(&b.plotFile, "plot", "", "draw the drain rates in this SVG `file`")
	flag.IntVar(&riverWorkers, "river-workers", riverWorkers, "River's MaxWorkers")
	flag.BoolVar(&scatter, "scatter", false, "spread the order ids over the index, as random keys would be")
	flag.Parse()

	selected, err := regexp.Compile(*only)
	if err != nil || flag.NArg() > 0 || b.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	b.selected = selected

	if *quick {
		b.rounds = 1
		b.messages /= 10
		b.storedClaims /= 10
		b.blockedMessages /= 10
		b.pings /= 5
	}
	return b
}

// runAndReport runs every round, and prints the results.
func (b *bench) runAndReport(ctx context.Context) error {
	if b.postgres == "" {
		log.Print("without -postgres, only SQLite is measured")
	}
	setting := b.describe(ctx)
	if err := b.runRounds(ctx); err != nil {
		return err
	}

	if b.plotFile != "" {
		if err := os.WriteFile(b.plotFile, b.results.plot(), 0o644); err != nil {
			return err
		}
	}
	if b.asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{
			"setting":  setting,
			"messages": b.messages,
			"results":  b.results,
			"targets":  b.results.targets(),
		})
	}
	fmt.Printf("%s\n\n", setting)
	return b.results.writeTables(os.Stdout)
}

// profile starts a CPU profile if -cpuprofile is set.
func (b *bench) profile() (stop func()) {
	if b.cpuProfile == "" {
		return func() {}
	}
	file, err := os.Create(b.cpuProfile)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Print("no profile: ", err)
	}

	return func() {
		pprof.StopCPUProfile()
		_ = file.Close() // go tool pprof reports a file that is cut short
	}
}
