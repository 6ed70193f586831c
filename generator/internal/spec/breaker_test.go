package spec

import (
	"fmt"
	"strings"
	"testing"
)

// loadConsumer returns the consumer of a spec with the given defaults and settings, and the rules of its findings.
func loadConsumer(t *testing.T, defaults, settings string) (*Consumer, string) {
	t.Helper()
	const template = "{version: 1, defaults: {%s}, messages: {M: {key: id, fields: {id: int64}}}, " +
		"queues: {q: {message: M, retention: 1h, consumer: {effect: external, %s}}}}"
	s, findings := Load("f", fmt.Appendf(nil, template, defaults, settings))
	if s == nil {
		t.Fatal(findings)
	}
	var rules []string
	for _, f := range findings {
		rules = append(rules, f.Rule)
	}
	return s.Queues[0].Consumer, strings.Join(rules, " ")
}

func TestABreakerIsMergedKeyByKey(t *testing.T) {
	for _, tc := range []struct{ defaults, settings, want string }{
		{"", "", "<nil>"},
		{"", "breaker: true", "&{20 30s}"},
		{"", "breaker: {}", "&{20 30s}"},
		{"breaker: {failures: 5, pause: 1m}", "", "&{5 1m0s}"},
		{"breaker: {failures: 5, pause: 1m}", "breaker: on", "&{5 1m0s}"},
		{"breaker: {failures: 5, pause: 1m}", "breaker: {pause: 10}", "&{5 10s}"},
		{"breaker: {failures: 5, pause: 1m}", "breaker: false", "<nil>"},
		{"breaker: false", "breaker: {failures: 8}", "&{8 30s}"},
	} {
		if c, _ := loadConsumer(t, tc.defaults, tc.settings); fmt.Sprint(c.Breaker) != tc.want {
			t.Errorf("%q and %q: got %v, want %s", tc.defaults, tc.settings, c.Breaker, tc.want)
		}
	}
}

func TestWarningsOfABreaker(t *testing.T) {
	for settings, want := range map[string]string{
		"":                               "",
		"max_retries: 2":                 "",
		"max_retries: 1":                 "dead-letters-before-breaker",
		"max_retries: 0":                 "dead-letters-before-breaker",
		"max_retries: 0, breaker: false": "",
		"retry_delay: 100ms":             "dead-letters-before-breaker",
		"breaker: {failures: 3}":         "",
		"breaker: {failures: 2}":         "breaker-opens-for-one-message",
		"breaker: {pause: 45m}":          "pause-outlasts-retention",
		"retry_delay: 15m":               "retries-outlast-retention",
		"breaker: {failures: 1}, max_retries: 1, in_doubt: hold": "",
	} {
		if _, got := loadConsumer(t, "breaker: true", settings); got != want {
			t.Errorf("%q: got %q, want %q", settings, got, want)
		}
	}
}
