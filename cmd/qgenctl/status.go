package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	OtherBroker   bool                  `json:"other_broker"` // whose messages the counts and the age leave out
}

func defineStatus(flags *pflag.FlagSet, s *session) func([]string) error {
	return s.connected(flags, func(args []string) error {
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
		list, rows := []queueJSON{}, [][]string{{"QUEUE", "READY", "DELAYED", "IN FLIGHT", "OUTBOX", "OLDEST", "DEAD LETTERS"}}
		for _, q := range queues {
			j := queueJSON{
				Queue: q.Queue, As: q.As, Ready: q.Ready, Delayed: q.Delayed, InFlight: q.InFlight, Outbox: q.Outbox,
				DeadLetters: q.DeadLetters, OtherBroker: q.Elsewhere,
			}
			if !q.Oldest.IsZero() {
				j.OldestSeconds = now.Sub(q.Oldest).Seconds()
			}
			list, rows = append(list, j), append(rows, statusRow(q, now))
		}
		return s.result(list, func() {
			if len(queues) == 0 {
				s.printf("The database holds no messages, dead letters or claims.\n")
			} else {
				s.table(rows...)
			}
			if slices.ContainsFunc(queues, func(q admin.QueueStatus) bool { return q.Elsewhere }) {
				s.notef("Another broker carries the queues with a ?, and only it knows how many messages they hold.")
			}
		})
	})
}

func statusRow(q admin.QueueStatus, now time.Time) []string {
	name, oldest := q.Queue, "-"
	if q.As != "" {
		name += " (as " + q.As + ")"
	}
	if !q.Oldest.IsZero() {
		oldest = age(max(now.Sub(q.Oldest), 1)).String()
	} else if q.Elsewhere {
		oldest = "?"
	}
	counts := []string{"?", "?", "?"}
	// Messages that wait in the database although another broker carries their queue must be seen.
	if !q.Elsewhere || q.Ready+q.Delayed+q.InFlight > 0 {
		counts = []string{strconv.Itoa(q.Ready), strconv.Itoa(q.Delayed), strconv.Itoa(q.InFlight)}
		if q.Elsewhere {
			oldest += " (and ? elsewhere)"
		}
	}
	rest := []string{strconv.Itoa(q.Outbox), oldest, cmp.Or(tally(q.DeadLetters), "-")}
	return slices.Concat([]string{name}, counts, rest)
}

// tally returns counts as "2 exhausted, 1 invalid".
func tally[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
