package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

// This file has the commands pause and resume, and how a pause is printed.

// A pauseTarget holds the flags that say which consumers to pause or resume.
type pauseTarget struct {
	flags              *pflag.FlagSet
	queue, scope, spec string
	allowNew           bool
}

func definePauseTarget(flags *pflag.FlagSet) *pauseTarget {
	t := &pauseTarget{flags: flags}
	flags.StringVar(&t.queue, "queue", "", "the queue with this `NAME` in the spec")
	flags.StringVar(&t.scope, "scope", "",
		"only the consumer with this `NAME` in Config.Scope; by default each that has consumed the queue")
	flags.StringVar(&t.spec, "spec", defaultSpec, "a spec `FILE` with queues that the database may not know yet")
	flags.BoolVar(&t.allowNew, "allow-new", false,
		"take a queue or a scope that no consumer has used with this database, as before a first deploy")
	return t
}

// resolve connects to the database, and returns the scopes to work on. It returns at least one, or an error.
func (t *pauseTarget) resolve(s *session, args []string) (scopes []string, _ error) {
	if t.queue == "" {
		return nil, cli.Usagef("name the queue with --queue")
	}
	if err := cli.NoArgs(args); err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		return nil, err
	}
	if s.admin.Version() == 1 {
		return nil, errors.New("qgen's tables are at version 1, which has no pauses; " +
			"run `qgenctl migrate`, and then restart the consumers")
	}

	known, err := s.admin.ConsumerScopes(s.ctx, t.queue)
	if err != nil {
		return nil, err
	}
	hasScope := t.flags.Changed("scope")
	switch {
	case hasScope && (t.allowNew || slices.Contains(known, t.scope)):
		return []string{t.scope}, nil
	case hasScope && len(known) > 0:
		return nil, fmt.Errorf("no consumer of %s has the scope %q; its scopes are %s.%s",
			t.queue, t.scope, quoteAll(known), allowNewHint)
	case len(known) > 0:
		return known, nil
	case t.allowNew:
		return onlyScope(s)
	}
	return nil, t.explainUnknownQueue(s)
}

// onlyScope returns the scope in which a new queue will most likely be consumed: the only one that the database knows.
func onlyScope(s *session) ([]string, error) {
	names, err := s.admin.Names(s.ctx)
	switch {
	case err != nil:
		return nil, err
	case len(names.Scopes) == 0:
		return []string{""}, nil
	case len(names.Scopes) > 1:
		const advice = "name the consumer's Config.Scope with --scope; the database has %s"
		return nil, cli.Usagef(advice, quoteAll(names.Scopes))
	}
	return names.Scopes, nil
}

// explainUnknownQueue returns the error for a queue that has had no consumer.
func (t *pauseTarget) explainUnknownQueue(s *session) error {
	names := selection{flags: t.flags, spec: t.spec, filter: admin.Filter{Queue: t.queue}}
	if err := names.checkNames(s); err != nil {
		if !errors.Is(err, cli.ErrReported) {
			s.term.notef("For a queue that has not been deployed yet, pass --allow-new.")
		}
		return err
	}
	return fmt.Errorf("no consumer of %s has run with this database; check that --db is the consumer's store. "+
		"Before a first deploy, pass --allow-new", t.queue)
}

type pausedJSON struct {
	Queue string `json:"queue"`
	Scope string `json:"scope"`
	// New is false if an operator had paused the queue already.
	New bool `json:"new"`
}

func definePause(flags *pflag.FlagSet, s *session) func([]string) error {
	target := definePauseTarget(flags)
	note := flags.String("note", "", "a `TEXT` that says why, for the status and the consumers' logs")
	return s.databaseCommand(flags, func(args []string) error {
		scopes, err := target.resolve(s, args)
		if err != nil {
			return err
		}
		var results []pausedJSON
		for _, scope := range scopes {
			isNew, err := s.admin.Pause(s.ctx, scope, target.queue, admin.PauseOptions{Note: *note, AllowNew: true})
			if err != nil {
				return err
			}
			results = append(results, pausedJSON{Queue: target.queue, Scope: scope, New: isNew})
		}

		err = s.term.printResult(results, func() {
			for _, r := range results {
				printPaused(s.term, r, *note != "")
			}
		})
		return errors.Join(err, noteUnrecorded(s, results))
	})
}

func printPaused(term *terminal, r pausedJSON, hasNote bool) {
	name := escape.Unprintable(withScope(r.Queue, r.Scope))
	switch {
	case r.New:
		term.printf("Paused %s. Handlers that are running will finish.\n", name)
	case hasNote:
		term.printf("%s was paused already, and now has this note.\n", name)
	default:
		term.printf("%s was paused already.\n", name)
	}
}

// noteUnrecorded warns of each paused consumer that has not recorded its route, and so may not know pauses.
func noteUnrecorded(s *session, paused []pausedJSON) error {
	routes, err := s.admin.Routes(s.ctx)
	if err != nil {
		return err
	}
	for _, p := range paused {
		if !slices.ContainsFunc(routes, func(r admin.Route) bool { return r.Queue == p.Queue && r.Scope == p.Scope }) {
			s.term.notef("No consumer of %s in the scope %q has recorded itself. One that starts later will wait, "+
				"but one that was built with qgen's first release ignores pauses.", p.Queue, p.Scope)
		}
	}
	return nil
}

type resumedJSON struct {
	Queue string              `json:"queue"`
	Scope string              `json:"scope"`
	Ended []driver.PauseCause `json:"ended"`
	// Pauses are those that still hold the queue.
	Pauses []pauseJSON `json:"pauses"`
}

func defineResume(flags *pflag.FlagSet, s *session) func([]string) error {
	target := definePauseTarget(flags)
	var options admin.ResumeOptions
	flags.BoolVar(&options.Throttle, "throttle", false, "also end a throttle, before its time")
	flags.BoolVar(&options.Breaker, "breaker", false, "also close the breaker, without waiting for a probe")
	return s.databaseCommand(flags, func(args []string) error {
		scopes, err := target.resolve(s, args)
		if err != nil {
			return err
		}
		now, err := s.admin.Now(s.ctx)
		if err != nil {
			return err
		}

		var results []resumedJSON
		for _, scope := range scopes {
			r, err := s.admin.Resume(s.ctx, scope, target.queue, options)
			if err != nil {
				return err
			}
			results = append(results, resumedJSON{
				Queue:  target.queue,
				Scope:  scope,
				Ended:  append([]driver.PauseCause{}, r.Ended...),
				Pauses: toPausesJSON(r.Remaining, now),
			})
			if !s.term.wantsJSON() {
				printResumed(s.term, escape.Unprintable(withScope(target.queue, scope)), r, now)
			}
		}
		return s.term.printResult(results, func() {})
	})
}

func printResumed(term *terminal, name string, r admin.Resumed, now time.Time) {
	for _, cause := range r.Ended {
		term.printf("Ended the pause of %s by the %s.\n", name, cause)
	}
	if len(r.Ended)+len(r.Remaining) == 0 {
		term.printf("%s was not paused.\n", name)
	}
	for _, p := range r.Remaining {
		// Only another operator, who has paused the queue just now, can have left a pause without a flag.
		var advice string
		if p.Cause != driver.PausedByOperator {
			advice = fmt.Sprintf(" To end it now, pass --%s.", p.Cause)
		}
		line := fmt.Sprintf("%s is still paused by the %s, which ends %s.%s", name, p.Cause, pauseEnd(p, now), advice)
		term.printf("%s\n", escape.Unprintable(line))
	}
}

type pauseJSON struct {
	Scope      string            `json:"scope"`
	Cause      driver.PauseCause `json:"cause"`
	Since      time.Time         `json:"since"`
	AgeSeconds float64           `json:"age_seconds"`
	Until      time.Time         `json:"until,omitzero"`
	NextProbe  time.Time         `json:"next_probe_at,omitzero"`
	Reason     string            `json:"reason"`
}

func toPausesJSON(pauses []admin.Pause, now time.Time) []pauseJSON {
	list := []pauseJSON{}
	for _, p := range pauses {
		list = append(list, pauseJSON{
			Scope:      p.Scope,
			Cause:      p.Cause,
			Since:      p.Since,
			AgeSeconds: secondsSince(p.Since, now),
			Until:      p.Until,
			NextProbe:  p.NextProbe,
			Reason:     p.Reason,
		})
	}
	return list
}

// pauseEnd says when a pause ends, in words that can follow "ends".
func pauseEnd(p admin.Pause, now time.Time) string {
	switch {
	case !p.Until.IsZero():
		return fmt.Sprintf("in %v", timeUntil(p.Until, now))
	case p.Cause != driver.PausedByBreaker:
		return "when resumed"
	case p.NextProbe.After(now):
		return fmt.Sprintf("when a probe succeeds (next in %v)", timeUntil(p.NextProbe, now))
	}
	return "when a probe succeeds (due now)"
}
