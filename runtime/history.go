package runtime

import "github.com/qgen-go/qgen/runtime/driver"

// A history is what the earlier deliveries of a message count for. A broker counts each delivery.
// The runtime counts a failure of the handler, and a crash only when the message is to blame for it.
type history struct {
	failures      int  // attempts that count against max_retries
	interruptions int  // runs that a crash or an outage ended, and that do not count so far
	blamed        bool // whether its last run ended without a result although it ran alone
}

const (
	// freeInterruptions is the number of interruptions after which a message runs alone.
	freeInterruptions = 2
	// maxInterruptions is the number after which a message is blamed for the next crash even if its
	// handler is too slow to run alone.
	maxInterruptions = 5
	// maxDeadDeliveries is the last delivery from a broker's own dead letter queue that may be
	// retried. That queue holds the last copy of the message, and deletes it in the end.
	maxDeadDeliveries = 2
)

// brokersHistory takes the broker's count as it is, for a store that keeps no attempt log.
func brokersHistory(msg *driver.Message, maxRetries int) history {
	if msg.Dead { // where the count has started again
		return history{failures: maxRetries + 1}
	}
	return history{failures: max(msg.Attempt-1, 0)}
}

// recordedHistory returns the history of a message that has been delivered before.
func recordedHistory(msg *driver.Message, record driver.Attempts, maxRetries int) history {
	if record.Delivery > msg.Attempt && !msg.Dead {
		record = driver.Attempts{} // it is from before a redrive
	}
	if record == (driver.Attempts{}) && msg.LastError != "" {
		// A program that keeps no log has seen it fail. Some of the broker's count may be crashes.
		return history{failures: min(msg.Attempt-1, maxRetries)}
	}

	h := history{failures: record.Failures, interruptions: record.Interruptions, blamed: record.Alone}
	switch {
	case record.Running && record.Alone:
		h.failures += 1 + h.interruptions // so the earlier crashes were its own too
		h.interruptions = 0
		if msg.Dead {
			h.failures = max(h.failures, maxRetries+1)
		}
	case record.Running:
		h.interruptions++
	case !h.blamed && (msg.Dead || record.Delivery != msg.Attempt-1):
		// The last delivery left no result, and nothing says whether its handler ran.
		h.interruptions = max(h.interruptions, 1)
	}
	return h
}

// attempt returns the number of the present attempt, from 1.
func (h history) attempt() int { return h.failures + 1 }

func (h history) mode() runMode {
	switch {
	case h.blamed || h.interruptions >= freeInterruptions:
		return runAlone
	case h.interruptions > 0:
		return runRecorded
	}
	return runPlain
}

// afterFailure returns the history once the handler has failed.
func (h history) afterFailure() history { return history{failures: h.failures + 1} }

// afterInterruption returns the history once an outage has ended a run. A message can cause that
// itself, so it is free only as often as a crash is.
func (h history) afterInterruption() history {
	if h.mode() == runAlone {
		return history{failures: h.failures + 1, blamed: true}
	}
	h.interruptions++
	return h
}

// A runState is how far a delivery has come when its history is recorded.
type runState int

const (
	notRunning runState = iota
	running             // as far from other handlers as its mode asks
	runningBesideOthers
)

// record returns the history as it is stored.
func (h history) record(msg *driver.Message, state runState) driver.Attempts {
	alone := state == running && h.mode() == runAlone || state != notRunning && h.interruptions >= maxInterruptions
	return driver.Attempts{
		Delivery: msg.Attempt, Failures: h.failures, Interruptions: h.interruptions,
		Running: state != notRunning, Alone: h.blamed || alone,
	}
}
