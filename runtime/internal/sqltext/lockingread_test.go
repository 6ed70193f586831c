package sqltext_test

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

func TestOnlyAListMayStandInTheParenthesesOfALockingRead(t *testing.T) {
	for query, want := range map[string]bool{
		"SELECT a FROM t FORCE INDEX (PRIMARY) WHERE id IN (?, ?) FOR UPDATE": false,
		"SELECT a FROM t WHERE id IN (SELECT id FROM u) FOR UPDATE":           true,
		"SELECT a FROM t WHERE id IN (1, (SELECT id FROM u)) FOR UPDATE":      true,
		"SELECT f(a) FROM t FOR UPDATE":                                       true,
		"(SELECT a FROM t) FOR UPDATE":                                        true,
	} {
		if got := sqltext.MySQL.Summarize(query).SnapshotRead; got != want {
			t.Errorf("%s: SnapshotRead is %v", query, got)
		}
	}
}
