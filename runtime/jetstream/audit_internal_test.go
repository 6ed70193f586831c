package jetstream

import "testing"

const AuditEvery = auditEvery

func TestOnlyALastingSymptomIsRepairedAndOnlyOnce(t *testing.T) {
	var a auditor
	for i, step := range []struct {
		found symptom
		want  remedy
	}{
		{"a", lookAgain}, {"", none}, {"a", lookAgain}, {"b", lookAgain}, {"b", remake}, {"b", giveUp}, {"b", giveUp},
		{"", none}, {"b", lookAgain}, {"b", remake},
	} {
		got := a.decide(step.found)
		if got != step.want {
			t.Fatalf("step %d: got %v, want %v", i, got, step.want)
		}
		if got == remake {
			a.repaired = step.found
		}
	}
}
