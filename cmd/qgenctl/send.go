package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

const defaultSpec = "queues.yaml"

// defineQueue declares the flags that name a queue of a spec, and returns what loads it.
func defineQueue(flags *pflag.FlagSet, s *session) func() (*generator.Queue, error) {
	spec := flags.String("spec", defaultSpec, "the spec's `FILE`")
	name := flags.String("queue", "", "the `NAME` of the queue, unless the spec has only one")
	return func() (*generator.Queue, error) {
		q, report, err := generator.LoadQueue(*spec, *name)
		return q, s.findings(report, err)
	}
}

func defineSend(flags *pflag.FlagSet, s *session) func([]string) error {
	loadQueue := defineQueue(flags, s)
	to := defineDestination(flags)
	var delay age
	flags.Var(&delay, "delay", "keep the messages from their consumer for this long, at most 24h")
	skip := flags.Uint("skip", 0, "leave out the first `N` messages, which an interrupted run has sent")
	dryRun := flags.Bool("dry-run", false, "check the messages, and send nothing")
	return s.connected(flags, func(args []string) error {
		if time.Duration(delay) > driver.MaxDelay {
			return cli.Usagef("--delay is %v, and the limit is 24h", delay)
		}
		if err := to.checkFlags(); err != nil {
			return err
		}
		q, err := loadQueue()
		if err != nil {
			return err
		}
		w := q.Wire()
		queue := driver.Queue{Name: w.Name, Retention: w.Retention, KeyedByID: w.KeyedByID}
		name, file, err := s.input(args)
		if err = cmp.Or(err, to.route().Check(queue)); err != nil {
			return err
		}
		bodies, report, err := q.Bodies(name, file)
		if err := s.findings(report, err); err != nil {
			return err
		}
		sent := int(min(*skip, uint(len(bodies))))
		format := "Dry run. To send to %s: %d.\n"
		if !*dryRun {
			if err := s.open(sqlite.WithQueueNames(func(name string) string { return cmp.Or(to.as, name) })); err != nil {
				return err
			}
			if err := to.resolve(s, queue); err != nil {
				return err
			}
			if err := s.send(to, queue, bodies, sent, time.Duration(delay)); err != nil {
				return err
			}
			format = "Sent to %s: %d.\n"
		}
		return s.result(map[string]any{"dry_run": *dryRun, "messages": len(bodies) - sent}, func() { s.printf(format, w.Name, len(bodies)-sent) })
	})
}

// send commits a part at a time, so that consumers on SQLite get their turn.
func (s *session) send(to *destination, q driver.Queue, bodies [][]byte, sent int, delay time.Duration) error {
	for part := range slices.Chunk(bodies[sent:], driver.MaxBatchCount) {
		if err := s.sendPart(to, q, part, delay); err != nil {
			return fmt.Errorf("%w; the first %d of %d messages were sent, and --skip %[2]d sends the rest", err, sent, len(bodies))
		}
		sent += len(part)
		s.progress("%d of %d…", sent, len(bodies))
	}
	return nil
}

func (s *session) sendPart(to *destination, q driver.Queue, bodies [][]byte, delay time.Duration) error {
	tx, err := s.db.Pool().BeginTx(s.ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	for len(bodies) > 0 {
		var batch []driver.Outgoing
		for size := 0; len(bodies) > 0 && (size == 0 || size+len(bodies[0]) <= driver.MaxBatchBytes); bodies = bodies[1:] {
			batch = append(batch, driver.Outgoing{Body: bodies[0], Delay: delay, Header: to.header})
			size += len(bodies[0])
		}
		if err := s.db.SendIn(s.ctx, tx, to.route(), q, batch); err != nil {
			return err
		}
	}
	return tx.Commit()
}
