package wrangler

import (
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/cron"
	"github.com/qgen-go/qgen/internal/duration"
)

// This file checks a Worker's cron triggers. Between events a Worker does nothing, so whatever waits in its store
// goes on only when a trigger fires.

const everyMinute = `set triggers.crons to ["* * * * *"]`

// toleratedLateness is how long a tick, a delayed message or a probe may wait for a trigger without a warning.
const toleratedLateness = 5 * time.Minute

// checkTriggers reports cron triggers that are missing, or too rare for one of queues.
func (d *driftCheck) checkTriggers(queues []*spec.Queue) {
	if len(d.file.Crons) == 0 {
		d.reportNoTrigger(queues)
		return
	}
	wait, known := longestWait(d.file.Crons)
	for _, q := range queues {
		switch late := lateWork(q); {
		case late != "" && (!known || wait > toleratedLateness):
			d.findings.Warnf("rare-cron-trigger", d.file.cronsPos,
				"%s of the queue %q wait for a cron trigger, and those here can be more than %s apart; %s",
				late, q.Name, duration.Format(toleratedLateness), everyMinute)
		case q.Schedule != nil && shortestGap(q.Schedule.Times) < wait:
			d.findings.Warnf("rare-cron-trigger", d.file.cronsPos,
				"the ticks of the queue %q can come closer together than the cron triggers here, and each trigger "+
					"sends only the last one; %s", q.Name, everyMinute)
		}
	}
}

func (d *driftCheck) reportNoTrigger(queues []*spec.Queue) {
	needed := false
	for _, q := range queues {
		if late := lateWork(q); late != "" {
			needed = true
			d.findings.Errorf("missing-cron-trigger", spec.Pos{},
				"there is no cron trigger, so %s of the queue %q could wait for ever; %s", late, q.Name, everyMinute)
		}
	}
	if !needed {
		d.findings.Warnf("no-schedule", spec.Pos{}, "there is no cron trigger, so nothing would repeat a lost alert, "+
			"relay what the outbox still holds, or run a message that is delayed or snoozed in the store; %s",
			everyMinute)
	}
}

// lateWork names what of q is sure to wait for a trigger, or returns "". A spec does not say whether a program
// delays or snoozes the messages of other queues.
func lateWork(q *spec.Queue) string {
	switch {
	case q.Schedule != nil:
		return "the ticks"
	case q.Consumer != nil && q.Consumer.Breaker != nil:
		return "the paused messages"
	case q.Consumer != nil && q.Cancellable:
		return "the delayed messages"
	}
	return ""
}

// longestWait returns the longest time between two triggers. It counts only those that fire every day, as
// Cloudflare has its own syntax for days. known is false if there is no such trigger.
func longestWait(crons []string) (wait time.Duration, known bool) {
	var daily []*cron.Schedule
	for _, expression := range crons {
		fields := strings.Fields(expression)
		s, err := cron.Parse(expression, "UTC")
		if err == nil && len(fields) == 5 && slices.Equal(fields[2:], []string{"*", "*", "*"}) {
			daily = append(daily, s)
		}
	}
	if daily == nil {
		return 0, false
	}
	for at := anyDay; at.Before(anyDay.Add(2 * duration.Day)); {
		next := daily[0].Next(at)
		for _, s := range daily[1:] {
			if other := s.Next(at); other.Before(next) {
				next = other
			}
		}
		wait = max(wait, next.Sub(at))
		at = next
	}
	return wait, true
}

// shortestGap returns the shortest time between two ticks of s, within two days from one of its ticks.
func shortestGap(s *cron.Schedule) time.Duration {
	first := s.Next(anyDay)
	gap := 2 * duration.Day
	for at := first; at.Before(first.Add(2 * duration.Day)); {
		next := s.Next(at)
		gap = min(gap, next.Sub(at))
		at = next
	}
	return gap
}

// anyDay is where the search for gaps starts. It is fixed, so that the findings do not change with the date.
var anyDay = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
