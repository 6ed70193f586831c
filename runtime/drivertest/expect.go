package drivertest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Each helper in this file ends the test if its expectation is not met.

func (f *fixture) noError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// must checks the error of a call with two results, and returns the first result. Go passes both results of a call
// only to a function without other parameters, so the fixture comes in a second call:
//
//	won := must(f.store.Acquire(f.ctx, bid))(f)
func must[T any](v T, err error) func(*fixture) T {
	return func(f *fixture) T {
		f.t.Helper()
		f.noError(err)
		return v
	}
}

// equal compares got and want. In a failure, what names the value.
func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s: got %.200s, want %.200s", what, describe(got), describe(want))
	}
}

// constantNames holds the names of package driver's constants, which would otherwise print as numbers.
var constantNames = map[any]string{
	driver.Ack:       "Ack",
	driver.Retry:     "Retry",
	driver.HandBack:  "HandBack",
	driver.Unclaimed: "Unclaimed",
	driver.Running:   "Running",
	driver.Done:      "Done",
}

// describe formats a value for a failure message.
func describe(v any) string {
	switch v := v.(type) {
	case string:
		return fmt.Sprintf("%q", v)
	case driver.Action, driver.State:
		if name, known := constantNames[v]; known {
			return name
		}
	}
	return fmt.Sprintf("%+v", v)
}

// assert ends the test with the given text unless a condition holds.
func (f *fixture) assert(holds bool, format string, args ...any) {
	f.t.Helper()
	if !holds {
		f.t.Fatalf(format, args...)
	}
}

// wantContains expects text to contain part.
func (f *fixture) wantContains(what, text, part string) {
	f.t.Helper()
	f.assert(strings.Contains(text, part), "%s: got %.200q, want it to contain %q", what, text, part)
}

// wantState expects the key of an order to be in the given state.
func (f *fixture) wantState(order string, want driver.State) {
	f.t.Helper()
	f.equal(fmt.Sprintf("the state of the key of order %q", order), f.lookup(order).State, want)
}

// wantEffects expects exactly these labels in the table "effects", in any order.
func (f *fixture) wantEffects(want ...string) {
	f.t.Helper()
	var got []string
	f.noError(f.db.SelectContext(f.ctx, &got, "SELECT label FROM effects"))
	f.equal("the effects that were committed", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// wantCalls expects that the handler has run n times so far.
func (f *fixture) wantCalls(n int) {
	f.t.Helper()
	f.equal("the number of calls of the handler", int(f.calls.Load()), n)
}

// nextSettlement waits until the runtime acks or retries a message.
func (f *fixture) nextSettlement() driver.Settlement {
	f.t.Helper()
	return await(f, "an ack or a retry", f.settled)
}

// nextDeadLetter waits until the runtime calls Config.OnDeadLetter.
func (f *fixture) nextDeadLetter() runtime.DeadLetter {
	f.t.Helper()
	return await(f, "a dead letter", f.deadLetters)
}

// wantAcks expects the next n settlements to be acks.
func (f *fixture) wantAcks(n int) {
	f.t.Helper()
	for range n {
		f.equal("the action of the next settlement", f.nextSettlement().Action, driver.Ack)
	}
}

// wantRetry expects the next settlement to retry the given attempt after the given delay.
func (f *fixture) wantRetry(attempt int, delay time.Duration) driver.Settlement {
	f.t.Helper()
	s := f.nextSettlement()
	f.equal("the action of the next settlement", s.Action, driver.Retry)
	f.equal("the Attempt of the message that is retried", s.Message.Attempt, attempt)
	f.equal("the delay of the retry", s.Delay, delay)
	return s
}

// wantDeadLetter expects the next message to become a dead letter, and to be acked.
func (f *fixture) wantDeadLetter(reason driver.Reason, attempts int) runtime.DeadLetter {
	f.t.Helper()
	f.wantAcks(1)
	d := f.nextDeadLetter()
	f.equal("the dead letter's reason", d.Reason, reason)
	f.equal("the dead letter's attempts", d.Attempts, attempts)
	return d
}

// wantNoDeadLetter expects no dead letter beyond those that the test has read. Stop the consumer first: a shutdown
// sends every alert that is left.
func (f *fixture) wantNoDeadLetter() {
	f.t.Helper()
	if len(f.deadLetters) > 0 {
		f.t.Fatalf("unexpected dead letter: %+v", <-f.deadLetters)
	}
}
