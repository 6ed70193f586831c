package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A sendCommand is the command send. It checks all messages before it sends any.
type sendCommand struct {
	session *session

	queue  *queueFlags
	to     *destination
	delay  age
	skip   uint
	dryRun bool
}

func defineSend(flags *pflag.FlagSet, s *session) func([]string) error {
	c := &sendCommand{session: s}
	c.queue = defineQueueFlags(flags)
	c.to = defineDestination(flags)
	flags.Var(&c.delay, "delay", "keep the messages from their consumer for this long, at most 24h")
	flags.UintVar(&c.skip, "skip", 0, "leave out the first `N` messages, which an interrupted run has sent")
	flags.BoolVar(&c.dryRun, "dry-run", false, "check the messages, and send nothing")
	return s.databaseCommand(flags, c.run)
}

func (c *sendCommand) run(args []string) error {
	term := c.session.term
	if time.Duration(c.delay) > driver.MaxDelay {
		return cli.Usagef("--delay is %v, and the limit is 24h", c.delay)
	}
	if err := c.to.readFlags(); err != nil {
		return err
	}
	queue, bodies, err := c.readMessages(args)
	if err != nil {
		return err
	}

	skipped := int(min(c.skip, uint(len(bodies))))
	format := "Dry run. To send to %s: %d.\n"
	if !c.dryRun {
		if err := c.send(queue, bodies, skipped); err != nil {
			return err
		}
		format = "Sent to %s: %d.\n"
	}

	n := len(bodies) - skipped
	result := map[string]any{"dry_run": c.dryRun, "messages": n}
	return term.printResult(result, func() { term.printf(format, queue.Name, n) })
}

// readMessages loads the queue from the spec, and returns the bodies in the input if all of them are valid.
func (c *sendCommand) readMessages(args []string) (driver.Queue, [][]byte, error) {
	s := c.session
	q, err := c.queue.load(s.term)
	if err != nil {
		return driver.Queue{}, nil, err
	}
	w := q.Wire()
	queue := driver.Queue{Name: w.Name, Retention: w.Retention, KeyedByID: w.KeyedByID}

	name, file, err := s.openInput(args)
	if err != nil {
		return queue, nil, err
	}
	if err := c.to.route().Check(queue); err != nil {
		return queue, nil, err
	}
	bodies, report, err := q.Bodies(name, file)
	return queue, bodies, s.term.reportFindings(report, err)
}

// send connects, and sends the bodies after those that are skipped. It commits a part at a time, so that consumers on
// SQLite can write in between.
func (c *sendCommand) send(q driver.Queue, bodies [][]byte, skipped int) error {
	s := c.session
	rename := func(name string) string { return cmp.Or(c.to.as, name) } // resolve may still change c.to.as.
	if err := s.open(sqlite.WithQueueNames(rename)); err != nil {
		return err
	}
	if err := c.to.resolve(s, q); err != nil {
		return err
	}

	sent := skipped
	for part := range slices.Chunk(bodies[skipped:], driver.MaxBatchCount) {
		if err := c.sendPart(q, part); err != nil {
			return fmt.Errorf("%w; the first %d of %d messages were sent, and --skip %[2]d sends the rest",
				err, sent, len(bodies))
		}
		sent += len(part)
		s.term.progress("%d of %d…", sent, len(bodies))
	}
	return nil
}

// sendPart sends bodies in one transaction.
func (c *sendCommand) sendPart(q driver.Queue, bodies [][]byte) error {
	s := c.session
	tx, err := s.db.Pool().BeginTx(s.ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // This does nothing after a commit.

	for len(bodies) > 0 {
		batch := c.nextBatch(bodies)
		if err := s.db.SendIn(s.ctx, tx, c.to.route(), q, batch); err != nil {
			return err
		}
		bodies = bodies[len(batch):]
	}
	return tx.Commit()
}

// nextBatch returns messages for as many of the first bodies as fit in one batch, and for at least one.
func (c *sendCommand) nextBatch(bodies [][]byte) []driver.Outgoing {
	var batch []driver.Outgoing
	size := 0
	for _, body := range bodies {
		size += len(body)
		if len(batch) > 0 && size > driver.MaxBatchBytes {
			break
		}
		batch = append(batch, driver.Outgoing{Body: body, Delay: time.Duration(c.delay), Header: c.to.header})
	}
	return batch
}
