package protocol

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/driver"
)

func TestCrashes(t *testing.T) {
	type message = driver.Message
	type record = driver.Attempts
	tests := []struct {
		name        string
		msg         message
		record      record
		wantAttempt int
		wantMode    RunMode
	}{
		{"a retry", message{Attempt: 3}, record{Delivery: 2, Failures: 2}, 3, RunNormal},
		{"fetched, and then a crash", message{Attempt: 9}, record{}, 1, RunRecorded},
		{"a retry, and then a crash", message{Attempt: 3}, record{Delivery: 1, Failures: 1}, 2, RunRecorded},
		{
			"running at a second crash",
			message{Attempt: 3}, record{Delivery: 2, Interruptions: 1, Running: true}, 1, RunAlone,
		},
		{"waiting at a second crash", message{Attempt: 4}, record{Delivery: 2, Interruptions: 1}, 1, RunRecorded},
		{
			"a crash while alone",
			message{Attempt: 4}, record{Delivery: 3, Interruptions: 2, Running: true, Alone: true}, 4, RunAlone,
		},
		{
			"another crash while alone",
			message{Attempt: 5}, record{Delivery: 4, Failures: 3, Running: true, Alone: true}, 5, RunAlone,
		},
		{
			"handed back after a crash while alone",
			message{Attempt: 6}, record{Delivery: 4, Failures: 3, Alone: true}, 4, RunAlone,
		},
		{"failed in a program without a log", message{Attempt: 3, LastError: "busy"}, record{}, 3, RunNormal},
		{"failed and crashed in such a program", message{Attempt: 9, LastError: "busy"}, record{}, 6, RunNormal},
		{"redriven since the record", message{Attempt: 2}, record{Delivery: 6, Failures: 5}, 1, RunRecorded},
		{
			"in the broker's dead letter queue",
			message{Attempt: 1, Dead: true}, record{Delivery: 2, Failures: 2}, 3, RunRecorded,
		},
		{
			"a crash while alone, in the broker's dead letter queue",
			message{Attempt: 3, Dead: true},
			record{Delivery: 2, Interruptions: 2, Running: true, Alone: true}, 7, RunAlone,
		},
	}
	for _, tt := range tests {
		got := Policy{MaxRetries: 5}.HistoryFromLog(&tt.msg, tt.record)
		if got.Attempt() != tt.wantAttempt || got.Mode() != tt.wantMode {
			t.Errorf("%s: got attempt %d in mode %d, want %d in %d",
				tt.name, got.Attempt(), got.Mode(), tt.wantAttempt, tt.wantMode)
		}
	}
}

func TestAHandlerThatIsTooSlowToRunAloneIsBlamedForItsSixthCrash(t *testing.T) {
	var policy Policy
	msg := driver.Message{Attempt: 2}
	history := policy.HistoryFromLog(&msg, driver.Attempts{})
	crashes := 1
	for ; history.failures == 0 && crashes < 100; crashes++ {
		record := history.Record(&msg, RunningBesideOthers)
		msg.Attempt++
		history = policy.HistoryFromLog(&msg, record)
	}
	if crashes != 6 {
		t.Errorf("it was blamed after %d crashes", crashes)
	}
}
