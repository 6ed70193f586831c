package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

type queueJSON struct {
	Queue         string                `json:"queue"`
	As            string                `json:"as,omitempty"`
	Ready         int                   `json:"ready"`
	Delayed       int                   `json:"delayed"`
	InFlight      int                   `json:"in_flight"`
	Outbox        int                   `json:"outbox"`
	OldestSeconds float64               `json:"oldest_age_seconds"`
	DeadLetters   map[driver.Reason]int `json:"dead_letters"`
	// Waiting counts the messages that wait for an earlier one of their order key.
	Waiting     int `json:"waiting"`
	BlockedKeys int `json:"blocked_keys"`
	Gaps        int `json:"gaps"`
	// Unattended says that messages wait for a consumer with order_by, and that none seems to run.
	Unattended bool `json:"unattended,omitempty"`
	// OtherBroker says that another broker carries the queue. The counts and the age leave out what it holds.
	OtherBroker bool `json:"other_broker"`
	// SplitBetween names the services that consume the queue, if there are several.
	SplitBetween []string `json:"split_between,omitempty"`

	// ReadySeconds and OutboxSeconds say how long messages have waited, and leave out their delays.
	ReadySeconds  float64 `json:"ready_age_seconds"`
	OutboxSeconds float64 `json:"outbox_age_seconds"`
	// OutboxDelayed counts those in the outbox that only wait for their delay.
	OutboxDelayed int `json:"outbox_delayed"`

	Pauses    []pauseJSON    `json:"pauses"`
	Schedules []scheduleJSON `json:"schedules"`
}

type scheduleJSON struct {
	Scope       string    `json:"scope"`
	Description string    `json:"description"`
	LastTick    time.Time `json:"last_tick_at,omitzero"`
	NextTick    time.Time `json:"next_tick_at,omitzero"`
}

func toQueueJSON(q admin.QueueStatus, now time.Time) queueJSON {
	j := queueJSON{
		Queue:        q.Queue,
		As:           q.As,
		Ready:        q.Ready,
		Delayed:      q.Delayed,
		InFlight:     q.InFlight,
		Outbox:       q.Outbox,
		DeadLetters:  q.DeadLetters,
		Waiting:      q.Waiting,
		BlockedKeys:  q.BlockedKeys,
		Gaps:         q.Gaps,
		Unattended:   q.Unattended,
		OtherBroker:  q.Elsewhere,
		SplitBetween: q.SplitBetween,

		OldestSeconds: secondsSince(q.Oldest, now),
		ReadySeconds:  secondsSince(q.ReadySince, now),
		OutboxSeconds: secondsSince(q.OutboxSince, now),
		OutboxDelayed: q.OutboxDelayed,

		Pauses:    toPausesJSON(q.Pauses, now),
		Schedules: []scheduleJSON{},
	}
	for _, s := range q.Schedules {
		j.Schedules = append(j.Schedules, scheduleJSON(s))
	}
	return j
}

func defineStatus(flags *pflag.FlagSet, s *session) func([]string) error {
	return s.databaseCommand(flags, func(args []string) error {
		if err := cli.NoArgs(args); err != nil {
			return err
		}
		if err := s.open(); err != nil {
			return err
		}
		queues, err := s.admin.Status(s.ctx)
		if err != nil {
			return err
		}
		now, err := s.admin.Now(s.ctx)
		if err != nil {
			return err
		}

		list := []queueJSON{}
		for _, q := range queues {
			list = append(list, toQueueJSON(q, now))
		}
		return s.term.printResult(list, func() { printStatus(s.term, queues, now) })
	})
}

func printStatus(term *terminal, queues []admin.QueueStatus, now time.Time) {
	if len(queues) == 0 {
		term.printf("The database holds no messages, dead letters or claims.\n")
		return
	}

	rows := [][]string{{"QUEUE", "READY", "DELAYED", "IN FLIGHT", "OUTBOX", "OLDEST", "DEAD LETTERS"}}
	for _, q := range queues {
		rows = append(rows, statusRow(q, now))
	}
	if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return q.Waiting > 0 || hasStoppedKeys(q) }) {
		addOrderColumns(rows, queues)
	}
	if slices.ContainsFunc(queues, isAgedByDelays) {
		addReadyAges(rows, queues, now)
	}
	term.printTable(rows)
	printPauses(term, queues, now)
	printSchedules(term, queues, now)
	printStatusNotes(term, queues, now)
}

func printStatusNotes(term *terminal, queues []admin.QueueStatus, now time.Time) {
	if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return q.Elsewhere }) {
		term.notef("Another broker carries the queues with a ?, and only it knows how many messages they hold.")
	}
	for _, q := range queues {
		if len(q.SplitBetween) > 0 {
			term.notef("The services %q split the queue %s: each message goes to only one of them. "+
				"To reach them all, publish to a topic with a queue for each.", q.SplitBetween, q.Queue)
		}
		if slices.ContainsFunc(q.Schedules, func(s admin.Schedule) bool { return isLate(s, now) }) {
			term.notef("A tick of %s is overdue. Unless its schedule has been removed, check that its consumer runs, "+
				"or that its Worker has a cron trigger.", q.Queue)
		}
		if q.Unattended {
			term.notef("Messages of %s wait for a consumer with order_by, and none seems to run. Start one, or hand "+
				"them to a consumer without order with `qgenctl order release --queue %[1]s`.", q.Queue)
		}
	}
	if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return hasOldOutbox(q, now) }) {
		term.notef("Messages have been in the outbox for over a minute, not counting any delay. Check that their " +
			"broker is up, and that a process calls runtime.Run with the sender's Config, even without consumers.")
	}
	if slices.ContainsFunc(queues, hasStoppedKeys) {
		term.notef("`qgenctl order list` shows the order keys that are blocked or have a gap.")
	}
}

func hasOldOutbox(q admin.QueueStatus, now time.Time) bool {
	return !q.OutboxSince.IsZero() && now.Sub(q.OutboxSince) > time.Minute
}

// isAgedByDelays reports whether the age of a queue's oldest message may be due to a delay, and not to a backlog.
func isAgedByDelays(q admin.QueueStatus) bool {
	return q.Delayed > 0 || q.Ready > 0 && q.ReadySince.Sub(q.Oldest) > time.Minute
}

// addReadyAges adds the column READY FOR after OLDEST. The first of rows is the heading.
func addReadyAges(rows [][]string, queues []admin.QueueStatus, now time.Time) {
	at := slices.Index(rows[0], "OLDEST") + 1
	rows[0] = slices.Insert(rows[0], at, "READY FOR")
	for i, q := range queues {
		cell := "-"
		if !q.ReadySince.IsZero() {
			cell = ageOf(q.ReadySince, now).String()
		}
		rows[i+1] = slices.Insert(rows[i+1], at, cell)
	}
}

// printPauses prints a table of the pauses, if there are any.
func printPauses(term *terminal, queues []admin.QueueStatus, now time.Time) {
	rows := [][]string{{"PAUSED QUEUE", "CAUSE", "AGE", "ENDS", "REASON"}}
	for _, q := range queues {
		for _, p := range q.Pauses {
			rows = append(rows, []string{
				withScope(p.Queue, p.Scope), string(p.Cause), ageOf(p.Since, now).String(), pauseEnd(p, now),
				cmp.Or(shorten(p.Reason, 200), "-"),
			})
		}
	}
	printFurtherTable(term, rows)
}

// printSchedules prints a table of the schedules, if there are any.
func printSchedules(term *terminal, queues []admin.QueueStatus, now time.Time) {
	rows := [][]string{{"SCHEDULED QUEUE", "LAST TICK", "NEXT TICK", "SCHEDULE"}}
	for _, q := range queues {
		for _, s := range q.Schedules {
			rows = append(rows, []string{
				withScope(q.Queue, s.Scope), tickTime(s.LastTick, now), tickTime(s.NextTick, now), s.Description,
			})
		}
	}
	printFurtherTable(term, rows)
}

// printFurtherTable prints an empty line and a table, unless the table has only its heading.
func printFurtherTable(term *terminal, rows [][]string) {
	if len(rows) > 1 {
		term.printf("\n")
		term.printTable(rows)
	}
}

func tickTime(tick, now time.Time) string {
	switch {
	case tick.IsZero():
		return "-"
	case tick.After(now):
		return fmt.Sprintf("%s (in %v)", tick.Format(time.RFC3339), timeUntil(tick, now))
	}
	return timeAndAge(tick, now)
}

// isLate reports whether a tick should have been sent by now. It allows for a Worker, which sends one only at its next
// cron trigger.
func isLate(s admin.Schedule, now time.Time) bool {
	return !s.NextTick.IsZero() && now.Sub(s.NextTick) > 10*time.Minute
}

func hasStoppedKeys(q admin.QueueStatus) bool { return q.BlockedKeys+q.Gaps > 0 }

// addOrderColumns adds the columns for ordered queues after IN FLIGHT. The first of rows is the heading.
func addOrderColumns(rows [][]string, queues []admin.QueueStatus) {
	at := slices.Index(rows[0], "IN FLIGHT") + 1
	rows[0] = slices.Insert(rows[0], at, "WAITING", "BLOCKED KEYS", "GAPS")
	for i, q := range queues {
		cells := []string{strconv.Itoa(q.Waiting), strconv.Itoa(q.BlockedKeys), strconv.Itoa(q.Gaps)}
		rows[i+1] = slices.Insert(rows[i+1], at, cells...)
	}
}

func statusRow(q admin.QueueStatus, now time.Time) []string {
	name := q.Queue
	if q.As != "" {
		name += " (as " + q.As + ")"
	}
	oldest := "-"
	if !q.Oldest.IsZero() {
		oldest = ageOf(q.Oldest, now).String()
	} else if q.Elsewhere {
		oldest = "?"
	}

	counts := []string{strconv.Itoa(q.Ready), strconv.Itoa(q.Delayed), strconv.Itoa(q.InFlight)}
	if q.Elsewhere && q.Ready+q.Delayed+q.InFlight == 0 {
		counts = []string{"?", "?", "?"}
	} else if q.Elsewhere {
		// The database holds only a part of the queue, such as its inbox, so a count must not read as the total.
		for i := range counts {
			counts[i] += "+?"
		}
	}

	outbox := strconv.Itoa(q.Outbox)
	if q.OutboxDelayed > 0 {
		outbox += fmt.Sprintf(" (%d delayed)", q.OutboxDelayed)
	}

	rest := []string{outbox, oldest, cmp.Or(tally(q.DeadLetters), "-")}
	return slices.Concat([]string{name}, counts, rest)
}
