package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

type letterJSON struct {
	ID          string        `json:"id"`
	Scope       string        `json:"scope"`
	Queue       string        `json:"queue"`
	Key         string        `json:"key"`
	MessageID   string        `json:"message_id"`
	Reason      driver.Reason `json:"reason"`
	Attempts    int           `json:"attempts"`
	LastError   string        `json:"last_error"`
	SentAt      time.Time     `json:"sent_at"`
	FailedAt    time.Time     `json:"failed_at"`
	RedrivenAt  time.Time     `json:"redriven_at,omitzero"`
	DiscardedAt time.Time     `json:"discarded_at,omitzero"`
	Body        *string       `json:"body,omitempty"`
	BodyBase64  []byte        `json:"body_base64,omitempty"` // in its place, if it is not UTF-8
}

func toJSON(l admin.Letter) letterJSON {
	j := letterJSON{l.ID, l.Scope, l.Queue, l.Key, l.MessageID, l.Reason, l.Attempts, l.LastError, l.SentAt, l.FailedAt, l.RedrivenAt, l.DiscardedAt, nil, l.Body}
	if utf8.Valid(l.Body) {
		j.Body, j.BodyBase64 = new(string(l.Body)), nil
	}
	return j
}

// eachLetter prints the selected letters as a JSON array, or else calls text for each.
func (s *session) eachLetter(sel *selection, text func(admin.Letter)) (n int, _ error) {
	found := map[string]bool{}
	for l, err := range s.admin.Letters(s.ctx, sel.Filter) {
		if err != nil {
			return n, err
		}
		if n++; sel.IDs != nil {
			found[l.ID] = true
		}
		if s.format != "json" {
			text(l)
			continue
		}
		s.printf("%s\n  ", map[bool]string{true: "[", false: ","}[n == 1])
		if err := s.json(toJSON(l), "  "); err != nil {
			return n, err
		}
	}
	if s.format == "json" {
		s.printf("%s\n", map[bool]string{true: "[]", false: "\n]"}[n == 0])
	}
	return n, sel.missing(found)
}

// A letterTable prints letters a thousand at a time, so that any number of them fits in memory.
type letterTable struct {
	*session
	now  time.Time
	rows [][]string
}

func (t *letterTable) add(l admin.Letter) {
	if len(t.rows) == 0 {
		t.rows = append(t.rows, []string{"ID", "QUEUE", "KEY", "REASON", "ATTEMPTS", "AGE", "ERROR"})
	}
	queue, reason := l.Queue, string(l.Reason)
	if l.Scope != "" {
		queue += " (in " + l.Scope + ")"
	}
	if how, _ := closed(l); how != "" {
		reason += " (" + how + ")"
	}
	first, _, _ := strings.Cut(l.LastError, "\n")
	if short := fmt.Sprintf("%.60s", first); short != l.LastError {
		first = short + "…"
	}
	t.rows = append(t.rows, []string{l.ID, queue, cmp.Or(l.Key, "-"), reason, strconv.Itoa(l.Attempts), age(max(t.now.Sub(l.FailedAt), 1)).String(), first})
	if len(t.rows) > 1000 {
		t.flush()
	}
}

func (t *letterTable) flush() {
	t.table(t.rows...)
	t.rows = nil
}

func closed(l admin.Letter) (how string, at time.Time) {
	switch {
	case !l.RedrivenAt.IsZero():
		return "redriven", l.RedrivenAt
	case !l.DiscardedAt.IsZero():
		return "discarded", l.DiscardedAt
	}
	return "", time.Time{}
}

const closedUsage = "also those that were redriven or discarded"

func defineList(flags *pflag.FlagSet, s *session) func([]string) error {
	sel := defineSelection(flags)
	flags.BoolVar(&sel.Closed, "closed", false, closedUsage)
	return s.connected(flags, func(ids []string) error {
		if err := sel.open(s, ids, ""); err != nil {
			return err
		}
		table := letterTable{session: s, now: sel.now}
		n, err := s.eachLetter(sel, table.add)
		if table.flush(); n == 0 && err == nil && s.format != "json" {
			s.notef("No dead letters.")
		}
		if sel.unknownQueue {
			s.notef("The database holds nothing of a queue called %s. Is that its name in the spec?", sel.Queue)
		}
		return err
	})
}

func defineShow(flags *pflag.FlagSet, s *session) func([]string) error {
	sel := defineSelection(flags)
	flags.BoolVar(&sel.Closed, "closed", false, closedUsage+"; an ID finds them anyway")
	return s.connected(flags, func(ids []string) error {
		if err := sel.open(s, ids, "name a dead letter by its ID, or select some with flags such as --key"); err != nil {
			return err
		}
		sel.Closed = sel.Closed || len(ids) > 0
		gap := ""
		n, err := s.eachLetter(sel, func(l admin.Letter) {
			s.printf("%s", gap)
			s.showLetter(l, sel.now)
			gap = "\n"
		})
		if n == 0 && err == nil {
			return errors.New("no dead letter fits")
		}
		return err
	})
}

func (s *session) showLetter(l admin.Letter, now time.Time) {
	state := "open"
	if how, at := closed(l); how != "" {
		state = how + " " + when(at, now)
	}
	rows := [][]string{{"id", l.ID}, {"state", state}, {"queue", l.Queue}}
	if l.Scope != "" {
		rows = append(rows, []string{"scope", l.Scope})
	}
	s.table(append(rows, [][]string{
		{"key", cmp.Or(l.Key, "-")}, {"message", l.MessageID}, {"reason", string(l.Reason)}, {"attempts", strconv.Itoa(l.Attempts)},
		{"sent", when(l.SentAt, now)}, {"failed", when(l.FailedAt, now)},
	}...)...)
	// They are indented, so that no line of theirs passes for one of ours.
	for _, part := range [][2]string{{"error", l.LastError}, {"body", string(l.Body)}} {
		s.printf("%s\n", part[0])
		for line := range strings.Lines(part[1]) {
			s.printf("  %s\n", escape.Unprintable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
		}
	}
}
