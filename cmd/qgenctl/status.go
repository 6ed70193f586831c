package main

import (
	"cmp"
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
	}
	if !q.Oldest.IsZero() {
		j.OldestSeconds = now.Sub(q.Oldest).Seconds()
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
	term.printTable(rows)
	if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return q.Elsewhere }) {
		term.notef("Another broker carries the queues with a ?, and only it knows how many messages they hold.")
	}
	for _, q := range queues {
		if len(q.SplitBetween) > 0 {
			term.notef("The services %q split the queue %s: each message goes to only one of them. "+
				"To reach them all, publish to a topic with a queue for each.", q.SplitBetween, q.Queue)
		}
		if q.Unattended {
			term.notef("Messages of %s wait for a consumer with order_by, and none seems to run. Start one, or hand "+
				"them to a consumer without order with `qgenctl order release --queue %[1]s`.", q.Queue)
		}
	}
	if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return hasOldOutbox(q, now) }) {
		term.notef("Messages have been in the outbox for over a minute. Unless they have a delay, check that their " +
			"broker is up, and that a process calls runtime.Run with the sender's Config, even without consumers.")
	}
	if slices.ContainsFunc(queues, hasStoppedKeys) {
		term.notef("`qgenctl order list` shows the order keys that are blocked or have a gap.")
	}
}

// hasOldOutbox reports whether a message of q has been in the outbox for over a minute. The status has one age
// for all messages of a queue, so this can be known only if they are all in the outbox.
func hasOldOutbox(q admin.QueueStatus, now time.Time) bool {
	onlyOutbox := q.Outbox > 0 && q.Ready+q.Delayed+q.InFlight+q.Waiting == 0
	return onlyOutbox && now.Sub(q.Oldest) > time.Minute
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
		// Messages wait in the database although another broker carries their queue, and the operator must see that.
		oldest += " (and ? elsewhere)"
	}

	rest := []string{strconv.Itoa(q.Outbox), oldest, cmp.Or(tally(q.DeadLetters), "-")}
	return slices.Concat([]string{name}, counts, rest)
}
