package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

// These are the states of a claim, as claim show prints them.
const (
	stateDone    = "done"
	stateRunning = "running"
	stateExpired = "expired"
)

type claimJSON struct {
	Scope     string    `json:"scope"`
	State     string    `json:"state"`
	Since     time.Time `json:"since"`
	Queue     string    `json:"queue"`
	MessageID string    `json:"message_id"`
}

func defineClaimShow(flags *pflag.FlagSet, s *session) func([]string) error {
	scope := flags.String("scope", "", "only the Config.Scope with this `NAME`; by default all")
	return s.databaseCommand(flags, func(args []string) error {
		if len(args) != 1 || args[0] == "" {
			return cli.Usagef("name one key, such as payments:8812; `qgen validate` prints the key of a body")
		}
		if err := s.open(); err != nil {
			return err
		}
		if !flags.Changed("scope") {
			return showKey(s, args[0], nil)
		}
		if err := s.refuseTypoInScope(*scope, ""); err != nil {
			return err
		}
		return showKey(s, args[0], scope)
	})
}

// showKey prints the claims and the dead letters of a key in one scope, or in all if scope is nil.
// It returns an error unless one of the claims is done.
func showKey(s *session, typedKey string, scope *string) error {
	key, err := s.storedKey(typedKey)
	if err != nil {
		return err
	}
	claims, err := findClaims(s, key, scope)
	if err != nil {
		return err
	}
	now, err := s.admin.Now(s.ctx)
	if err != nil {
		return err
	}

	letters := []letterJSON{}
	table := letterTable{term: s.term, now: now}
	for l, err := range s.admin.Letters(s.ctx, admin.Filter{Key: key, Scope: scope, Closed: true}) {
		if err != nil {
			return err
		}
		letters = append(letters, toLetterJSON(l))
		if !s.term.wantsJSON() {
			table.add(l)
		}
	}

	done := slices.ContainsFunc(claims, func(c claimJSON) bool { return c.State == stateDone })
	result := map[string]any{"key": key, "done": done, "claims": claims, "dead_letters": letters}
	err = s.term.printResult(result, func() {
		printClaims(s.term, key, claims, now)
		if len(letters) > 0 {
			s.term.printf("\nIts dead letters:\n")
			table.flush()
		} else if len(claims) == 0 {
			s.term.notef("Is that the key? A key's values are canonical and escaped, " +
				"and `qgen validate` prints the key of a body.")
		}
	})
	if err == nil && !done {
		return cli.ErrReported
	}
	return err
}

// findClaims returns the claims on a key in one scope, or in all if onlyScope is nil.
func findClaims(s *session, key string, onlyScope *string) ([]claimJSON, error) {
	scopes, err := s.admin.Scopes(s.ctx)
	if err != nil {
		return nil, err
	}
	if onlyScope != nil {
		scopes = []string{*onlyScope}
	}

	claims := []claimJSON{}
	for _, scope := range scopes {
		c, err := s.admin.Claim(s.ctx, scope, key)
		if err != nil {
			return nil, err
		}
		found := claimJSON{Scope: scope, State: stateRunning, Since: c.Since, Queue: c.Queue, MessageID: c.MessageID}
		switch {
		case c.State == driver.Unclaimed:
			continue
		case c.State == driver.Done:
			found.State = stateDone
		case c.Lease <= 0:
			found.State = stateExpired
		}
		claims = append(claims, found)
	}
	return claims, nil
}

func printClaims(term *terminal, key string, claims []claimJSON, now time.Time) {
	for _, c := range claims {
		term.printf("%s\n", escape.Unprintable(c.sentence(key, now)))
	}
	if len(claims) == 0 {
		term.printf("%s has no claim: its effect is not done, unless keep_claims has swept it.\n",
			escape.Unprintable(key))
	}
}

func (c claimJSON) sentence(key string, now time.Time) string {
	key = withScope(key, c.Scope)
	since := timeAndAge(c.Since, now)
	by := fmt.Sprintf("by message %s of the queue %s", c.MessageID, c.Queue)
	switch {
	case c.State == stateRunning:
		return fmt.Sprintf("%s is running since %s, %s.", key, since, by)
	case c.State == stateExpired:
		return fmt.Sprintf("%s may or may not be done: a run started at %s, %s, and recorded no result.",
			key, since, by)
	case c.MessageID == "":
		return fmt.Sprintf("%s is done: it was imported at %s.", key, since)
	default:
		return fmt.Sprintf("%s is done since %s, %s.", key, since, by)
	}
}

// storedKey returns the form of a typed key that the store would hold. That is the key itself if the store knows it,
// and otherwise the key with its values escaped, so that a@b.com finds a%40b.com.
func (s *session) storedKey(key string) (string, error) {
	escaped := needsEscape.ReplaceAllStringFunc(key, percentEncode)
	if escaped == key {
		return key, nil
	}

	if found, err := s.hasLetter(admin.Filter{Key: key, Closed: true}); found || err != nil {
		return key, err
	}
	scopes, err := s.admin.Scopes(s.ctx)
	if err != nil {
		return key, err
	}
	for _, scope := range scopes {
		if claim, err := s.admin.Claim(s.ctx, scope, key); claim.State != driver.Unclaimed || err != nil {
			return key, err
		}
	}
	return escaped, nil
}

// needsEscape matches a character that is always escaped in a key's values, and that a key_format seldom puts
// between them.
var needsEscape = regexp.MustCompile(`[^A-Za-z0-9._~%:/#-]`)

// percentEncode writes each byte of text as %XX.
func percentEncode(text string) string {
	var encoded strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&encoded, "%%%02X", b)
	}
	return encoded.String()
}
