package everyscalar

import (
	"testing"

	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/runtime/wire"
)

// The body breaks a rule of text, small and color. It must have its order key all the same, in generated
// code and in the commands, as a later spec may allow those values.
func TestTheOrderKeyHasEachFieldWithoutItsRules(t *testing.T) {
	const body = `{"text": "a b c", "flag": true, "small": -1, "large": 9007199254740993, "price": "1.50",
		"uuid": "123E4567-E89B-12D3-A456-426614174000", "at": "2026-01-31T09:30:00+01:00", "day": "2026-01-31",
		"blob": "/w==", "color": "blue"}`
	const want = "blue:a%20b%20c:true:-1:9007199254740993:1.5:123e4567-e89b-12d3-a456-426614174000:" +
		"2026-01-31T08%3A30%3A00Z:2026-01-31:%2Fw%3D%3D"

	loaded, report, err := generator.LoadQueue("queues.yaml", "")
	if loaded == nil {
		t.Fatal(report, err)
	}
	for from, q := range map[string]*wire.Queue{"generated code": queueScalars, "the spec": loaded.Wire()} {
		if got, err := q.OrderKey([]byte(body)); got != want || err != nil {
			t.Errorf("from %s: got %q, %v; want %q", from, got, err, want)
		}
	}
}
