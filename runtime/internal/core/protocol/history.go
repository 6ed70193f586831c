package protocol

import "github.com/qgen-go/qgen/runtime/driver"

// A History is what the earlier deliveries of a message count for. A broker counts each delivery.
// The runtime counts a failure of the handler, and counts a crash only if the message has caused it.
// The zero value is the history of a message that is delivered for the first time.
type History struct {
	failures      int  // attempts that count against max_retries
	interruptions int  // runs that a crash or an outage ended, and that do not count so far
	blamed        bool // whether the last run ended without a result although no other handler was running
}

// A RunMode says how far a handler is kept apart from others, to find the message that crashes its process.
type RunMode int

const (
	// RunNormal is for a message that no crash has affected.
	RunNormal RunMode = iota
	// RunRecorded is for a message whose last delivery left no result. The start of its handler is recorded,
	// so that the next delivery knows whether the handler was running at a crash.
	RunRecorded
	// RunAlone is for a message that was in flight at two crashes. No other handler runs beside it, so a
	// third crash is its own.
	RunAlone
)

const (
	// interruptionsBeforeAlone is the number of interruptions after which a message runs alone.
	interruptionsBeforeAlone = 2
	// interruptionsBeforeBlame is the number of interruptions after which the next crash counts against a
	// message even if other handlers were running, as they are when its handler is too slow to run alone.
	interruptionsBeforeBlame = 5
)

// IsRedelivered reports whether msg has been delivered before, so that the attempt log may know it.
func IsRedelivered(msg *driver.Message) bool { return msg.Attempt > 1 || msg.Dead }

// HistoryFromBroker takes the broker's count of deliveries as it is, for a store without an attempt log.
func (p Policy) HistoryFromBroker(msg *driver.Message) History {
	if msg.Dead {
		// The broker has given up on the message, and its count starts again in its dead letter queue.
		return History{failures: p.MaxRetries + 1}
	}
	return History{failures: max(msg.Attempt-1, 0)}
}

// HistoryFromLog returns the history of a redelivered message, given its record in the attempt log.
// It covers the table "Crashes".
func (p Policy) HistoryFromLog(msg *driver.Message, record driver.Attempts) History {
	if record.Delivery > msg.Attempt && !msg.Dead {
		// The broker's count has started again, so the record is from before a redrive.
		record = driver.Attempts{}
	}
	if record == (driver.Attempts{}) && msg.LastError != "" {
		// The handler has failed in a program that keeps no log. Some of the broker's count may be crashes,
		// so leave the message at least one attempt.
		return History{failures: min(msg.Attempt-1, p.MaxRetries)}
	}

	h := History{failures: record.Failures, interruptions: record.Interruptions, blamed: record.Alone}
	lastDeliveryIsRecorded := record.Delivery == msg.Attempt-1 && !msg.Dead
	switch {
	case record.Running && record.Alone:
		// The process crashed while only this handler ran. The earlier crashes now count against it too.
		h.failures += 1 + h.interruptions
		h.interruptions = 0
		if msg.Dead {
			h.failures = max(h.failures, p.MaxRetries+1)
		}

	case record.Running:
		// The process crashed while this handler ran beside others.
		h.interruptions++

	case !lastDeliveryIsRecorded && !h.blamed:
		// The last delivery left no result, and nothing says whether its handler ran.
		h.interruptions = max(h.interruptions, 1)
	}
	return h
}

// Attempt returns the number of the present attempt. The first has the number 1.
func (h History) Attempt() int { return h.failures + 1 }

// Mode returns how the handler of the present attempt has to run.
func (h History) Mode() RunMode {
	switch {
	case h.blamed || h.interruptions >= interruptionsBeforeAlone:
		return RunAlone
	case h.interruptions > 0:
		return RunRecorded
	default:
		return RunNormal
	}
}

// afterFailure returns the history once the handler has failed.
func (h History) afterFailure() History { return History{failures: h.failures + 1} }

// afterSnooze returns the history once the handler has returned without spending an attempt. That shows that
// the message does not crash its process, so the crashes of a long series of snoozes do not add up.
func (h History) afterSnooze() History { return History{failures: h.failures} }

// afterInterruption returns the history once an outage has ended a run. A message can cause an outage
// itself, as by ending its connection, so an outage is free only as often as a crash is.
func (h History) afterInterruption() History {
	if h.Mode() == RunAlone {
		return History{failures: h.failures + 1, blamed: true}
	}
	h.interruptions++
	return h
}

// A RunState says whether a handler is running at the moment when its history is recorded.
type RunState int

const (
	// NotRunning says that the handler has ended, or has not started.
	NotRunning RunState = iota
	// Running says that the handler is running as its [RunMode] asks.
	Running
	// RunningBesideOthers says that the handler should run alone, but other handlers are running too.
	RunningBesideOthers
)

// Record returns the history as the attempt log stores it.
func (h History) Record(msg *driver.Message, state RunState) driver.Attempts {
	running := state != NotRunning
	runsAlone := state == Running && h.Mode() == RunAlone
	crashCountsAnyway := running && h.interruptions >= interruptionsBeforeBlame
	return driver.Attempts{
		Delivery:      msg.Attempt,
		Failures:      h.failures,
		Interruptions: h.interruptions,
		Running:       running,
		Alone:         h.blamed || runsAlone || crashCountsAnyway,
	}
}
