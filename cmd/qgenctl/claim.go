package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

type claimJSON struct {
	Scope     string    `json:"scope"`
	State     string    `json:"state"` // done, running, or expired
	Since     time.Time `json:"since"`
	Queue     string    `json:"queue"`
	MessageID string    `json:"message_id"`
}

func defineClaimShow(flags *pflag.FlagSet, s *session) func([]string) error {
	scope := flags.String("scope", "", "only the Config.Scope with this `NAME`; by default all")
	return s.connected(flags, func(args []string) error {
		if len(args) != 1 || args[0] == "" {
			return cli.Usagef("name one key, such as payments:8812; `qgen validate` prints the key of a body")
		}
		if err := s.open(); err != nil {
			return err
		}
		if !flags.Changed("scope") {
			scope = nil
		} else if err := s.refuseTypoInScope(*scope, ""); err != nil {
			return err
		}
		key, err := s.storedKey(args[0])
		if err != nil {
			return err
		}
		return s.showClaims(key, scope)
	})
}

// needsEscape matches what no value in a key holds, and what seldom stands between two.
var needsEscape = regexp.MustCompile(`[^A-Za-z0-9._~%:/#-]`)

// storedKey returns key if the store knows it, and otherwise with its values escaped, as in a%40b.com.
func (s *session) storedKey(key string) (string, error) {
	escaped := needsEscape.ReplaceAllStringFunc(key, func(c string) string { return "%" + strings.ReplaceAll(fmt.Sprintf("% X", c), " ", "%") })
	if escaped == key {
		return key, nil
	}
	for _, err := range s.admin.Letters(s.ctx, admin.Filter{Key: key, Closed: true}) {
		return key, err
	}
	scopes, err := s.admin.Scopes(s.ctx)
	for _, scope := range scopes {
		if claim, err := s.admin.Claim(s.ctx, scope, key); claim.State != driver.Unclaimed || err != nil {
			return key, err
		}
	}
	return escaped, err
}

func (s *session) showClaims(key string, scope *string) error {
	scopes, err := s.admin.Scopes(s.ctx)
	if err != nil {
		return err
	}
	if scope != nil {
		scopes = []string{*scope}
	}
	claims, done := []claimJSON{}, false
	for _, scope := range scopes {
		c, err := s.admin.Claim(s.ctx, scope, key)
		if err != nil {
			return err
		}
		state := "running"
		switch {
		case c.State == driver.Unclaimed:
			continue
		case c.State == driver.Done:
			state, done = "done", true
		case c.Lease <= 0:
			state = "expired"
		}
		claims = append(claims, claimJSON{scope, state, c.Since, c.Queue, c.MessageID})
	}
	now, err := s.admin.Now(s.ctx)
	if err != nil {
		return err
	}
	letters, table := []letterJSON{}, letterTable{session: s, now: now}
	for l, err := range s.admin.Letters(s.ctx, admin.Filter{Key: key, Scope: scope, Closed: true}) {
		if err != nil {
			return err
		}
		if letters = append(letters, toJSON(l)); s.format != "json" {
			table.add(l)
		}
	}

	err = s.result(map[string]any{"key": key, "done": done, "claims": claims, "dead_letters": letters}, func() {
		for _, c := range claims {
			s.printf("%s\n", escape.Unprintable(c.sentence(key, now)))
		}
		if len(claims) == 0 {
			s.printf("%s has no claim: its effect is not done, unless keep_claims has swept it.\n", escape.Unprintable(key))
		}
		if len(claims)+len(letters) == 0 {
			s.notef("Is that the key? A key's values are canonical and escaped, and `qgen validate` prints the key of a body.")
		}
		if len(letters) > 0 {
			s.printf("\nIts dead letters:\n")
			table.flush()
		}
	})
	if !done {
		return cmp.Or(err, cli.ErrReported)
	}
	return err
}

func (c claimJSON) sentence(key string, now time.Time) string {
	if c.Scope != "" {
		key += " (in " + c.Scope + ")"
	}
	by := fmt.Sprintf("by message %s of the queue %s", c.MessageID, c.Queue)
	switch since := when(c.Since, now); {
	case c.State == "running":
		return fmt.Sprintf("%s is running since %s, %s.", key, since, by)
	case c.State == "expired":
		return fmt.Sprintf("%s may or may not be done: a run started at %s, %s, and recorded no result.", key, since, by)
	case c.MessageID == "":
		return fmt.Sprintf("%s is done: it was imported at %s.", key, since)
	default:
		return fmt.Sprintf("%s is done since %s, %s.", key, since, by)
	}
}
