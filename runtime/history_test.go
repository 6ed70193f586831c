package runtime

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/driver"
)

func TestWhatEarlierDeliveriesCountFor(t *testing.T) {
	const maxRetries = 5
	type record = driver.Attempts
	for name, tc := range map[string]struct {
		msg     driver.Message
		record  record
		attempt int
		mode    runMode
	}{
		"a retry":                   {driver.Message{Attempt: 3}, record{Delivery: 2, Failures: 2}, 3, runPlain},
		"fetched, and then a crash": {driver.Message{Attempt: 9}, record{}, 1, runRecorded},
		"a retry, and then a crash": {driver.Message{Attempt: 3}, record{Delivery: 1, Failures: 1}, 2, runRecorded},
		"running at a second crash": {driver.Message{Attempt: 3}, record{Delivery: 2, Interruptions: 1, Running: true}, 1, runAlone},
		"waiting at a second crash": {driver.Message{Attempt: 4}, record{Delivery: 2, Interruptions: 1}, 1, runRecorded},
		"a crash while alone": {
			driver.Message{Attempt: 4}, record{Delivery: 3, Interruptions: 2, Running: true, Alone: true}, 4, runAlone,
		},
		"another crash while alone": {
			driver.Message{Attempt: 5}, record{Delivery: 4, Failures: 3, Running: true, Alone: true}, 5, runAlone,
		},
		"handed back after that":      {driver.Message{Attempt: 6}, record{Delivery: 4, Failures: 3, Alone: true}, 4, runAlone},
		"failed in the first release": {driver.Message{Attempt: 3, LastError: "busy"}, record{}, 3, runPlain},
		"and crashed there too":       {driver.Message{Attempt: 9, LastError: "busy"}, record{}, 6, runPlain},
		"redriven since the record":   {driver.Message{Attempt: 2}, record{Delivery: 6, Failures: 5}, 1, runRecorded},
		"given up on by the broker":   {driver.Message{Attempt: 1, Dead: true}, record{Delivery: 2, Failures: 2}, 3, runRecorded},
		"and crashed alone there": {
			driver.Message{Attempt: 3, Dead: true}, record{Delivery: 2, Interruptions: 2, Running: true, Alone: true}, 7, runAlone,
		},
	} {
		if h := recordedHistory(&tc.msg, tc.record, maxRetries); h.attempt() != tc.attempt || h.mode() != tc.mode {
			t.Errorf("%s: got attempt %d in mode %d, want %d in %d", name, h.attempt(), h.mode(), tc.attempt, tc.mode)
		}
	}
}

func TestAHandlerThatIsTooSlowToRunAloneIsBlamedOnlyInTheEnd(t *testing.T) {
	msg, record, crashes := driver.Message{Attempt: 2}, driver.Attempts{}, 1
	for h := recordedHistory(&msg, record, 0); h.failures == 0 && crashes < 100; crashes++ {
		record = h.record(&msg, runningBesideOthers)
		msg.Attempt++
		h = recordedHistory(&msg, record, 0)
	}
	if crashes != 6 {
		t.Errorf("it was blamed after %d crashes", crashes)
	}
}
