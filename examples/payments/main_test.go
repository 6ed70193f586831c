package main

import (
	"os"
	"strings"
	"testing"
)

func TestPrintsWhatTheReadmeShows(t *testing.T) {
	const want = `One payment, sent twice
  claim rows: 1  charges: 1  acks: 2  retries: 0  dead letters: 0  alerts: 0
A charge that fails once, after its write
  attempt 1: the ledger is busy; retry in 200ms
  claim rows: 1  charges: 1  acks: 1  retries: 1  dead letters: 0  alerts: 0
A poison message
  alert (invalid): amount: must be an integer, not a string
  claim rows: 0  charges: 0  acks: 1  retries: 0  dead letters: 1  alerts: 1
`
	var got strings.Builder
	if err := run(t.Context(), &got); err != nil || got.String() != want {
		t.Errorf("error %v, and output:\n%s", err, &got)
	}
	if readme, err := os.ReadFile("../../README.md"); err != nil || !strings.Contains(string(readme), want) {
		t.Errorf("the README does not show this output (error: %v)", err)
	}
}
