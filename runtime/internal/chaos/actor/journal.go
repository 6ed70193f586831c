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

// A journal writes the lines of [chaos.Role.Journal]. What a write has handed to the kernel
// outlives its process.
type journal struct {
	file *os.File
	seat int
}

// beganKey finds, in a handler's context, the size that the journal had when the delivery began.
type beganKey struct{}

func (j journal) write(words ...any) {
	if _, err := j.file.WriteString("\n" + fmt.Sprintln(append(words, ".")...)); err != nil {
		log.Fatal(err)
	}
}

// Write takes the consumer's log, and looks in it for what package jetstream says at a repair.
func (j journal) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("the consumer was recreated")) {
		j.write("repair")
	}
	return len(line), nil
}

// watchClock records each time that the process stands still, as it can on a busy machine.
func (j journal) watchClock(ctx context.Context) {
	const interval = 50 * time.Millisecond
	for last := time.Now(); ctx.Err() == nil; {
		time.Sleep(interval)
		now := time.Now()
		if now.Sub(last) > interval+chaos.Stall {
			j.write("starved", j.seat, last.UnixNano(), now.UnixNano())
		}
		last = now
	}
}

func (journal) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (j journal) Deliver(
	ctx context.Context, queue driver.Queue, msg *driver.Message,
) (context.Context, func(driver.Result)) {
	info, err := j.file.Stat()
	if err != nil {
		log.Fatal(err)
	}
	var order struct{ ID int64 }
	payout, began := queue.Name == "payouts", time.Now().UnixNano()
	if payout {
		if err := json.Unmarshal(msg.Body, &order); err != nil {
			log.Fatal(err)
		}
		j.write("begin", order.ID, j.seat, began)
	}
	return context.WithValue(ctx, beganKey{}, info.Size()), func(r driver.Result) {
		if payout {
			j.write("finish", order.ID, j.seat, began, time.Now().UnixNano(), r.Outcome, r.Handled)
		}
		if r.Outcome != driver.OutcomeRetry && r.Outcome != driver.OutcomeHandedBack {
			j.write("end", r.Key, r.Outcome)
		}
	}
}
