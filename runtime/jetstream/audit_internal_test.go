package jetstream

import "testing"

// AuditEvery lets the tests in package jetstream_test wait for an audit.
const AuditEvery = auditEvery

func TestOnlyALastingMismatchIsRepairedAndOnlyOnce(t *testing.T) {
	var a auditState
	for i, step := range []struct {
		found mismatch
		want  auditAction
	}{
		{"a", checkAgain},
		{"", doNothing},
		{"a", checkAgain},
		{"b", checkAgain},
		{"b", recreate},
		{"b", giveUp},
		{"b", giveUp},
		{"", doNothing},
		{"b", checkAgain},
		{"b", recreate},
	} {
		got := a.decide(step.found)
		if got != step.want {
			t.Fatalf("step %d: got %v, want %v", i, got, step.want)
		}
		if got == recreate {
			a.repaired = step.found
		}
	}
}
