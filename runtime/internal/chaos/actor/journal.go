package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// A journal writes the lines of [chaos.Role.Journal]. It does not buffer them, so they survive a kill of the process.
// It is also the consumer's [driver.Observer], and a writer for its log.
type journal struct {
	file *os.File
	node int
}

// beganKey is the key of a value in a handler's context: the size of the journal when the delivery began.
type beganKey struct{}

func (j journal) write(words ...any) {
	if _, err := j.file.WriteString("\n" + fmt.Sprintln(append(words, ".")...)); err != nil {
		log.Fatal(err)
	}
}

// Write receives a line of the consumer's log, and records a repair if package jetstream has logged one.
func (j journal) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("the consumer was recreated")) {
		j.write("repair")
	}
	return len(line), nil
}

// watchClock records each period in which the process did not get to run, as after SIGSTOP or on a busy machine.
func (j journal) watchClock(ctx context.Context) {
	const interval = 50 * time.Millisecond
	for last := time.Now(); ctx.Err() == nil; {
		time.Sleep(interval)
		now := time.Now()
		if now.Sub(last) > interval+chaos.Stall {
			j.write("starved", j.node, last.UnixNano(), now.UnixNano())
		}
		last = now
	}
}

func (journal) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

// Deliver records how each delivery ends, and for a payout also when it begins.
func (j journal) Deliver(
	ctx context.Context, queue driver.Queue, msg *driver.Message,
) (context.Context, func(driver.Result)) {
	info, err := j.file.Stat()
	if err != nil {
		log.Fatal(err)
	}

	var order struct{ ID int64 }
	payout := queue.Name == "payouts"
	began := time.Now().UnixNano()
	if payout {
		if err := json.Unmarshal(msg.Body, &order); err != nil {
			log.Fatal(err)
		}
		j.write("begin", order.ID, j.node, began)
	}

	return context.WithValue(ctx, beganKey{}, info.Size()), func(r driver.Result) {
		if payout {
			j.write("finish", order.ID, j.node, began, time.Now().UnixNano(), r.Outcome, r.Handled)
		}
		if r.Outcome != driver.OutcomeRetry && r.Outcome != driver.OutcomeHandedBack {
			j.write("end", r.Key, r.Outcome)
		}
	}
}
