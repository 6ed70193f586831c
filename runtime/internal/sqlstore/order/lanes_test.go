package order

import (
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// Tables hold these names, so a later release must make the same.
func TestTheNamesOfLanesStayAsTheyAre(t *testing.T) {
	l := newLanes("events", "inbox:shop:events")
	long := strings.Repeat("k", 41)
	early := position{orderKey: "8812", stream: "S"}
	for got, want := range map[string]string{
		l.ofKey("8812"):   "order:7613f32e9503:key:8812",
		l.ofKey(long[1:]): "order:7613f32e9503:key:" + long[1:],
		l.ofKey(long):     "order:7613f32e9503:key:kkkkkkkkkkkkkkkkkc6b895cf941ef0741b4c1747",
		l.early(early):    "order:7613f32e9503:early:8812:e7bde63cb899",
		l.notices():       "order:7613f32e9503:sent",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if queue.GroupOf(got) != l.prefix || got >= l.end() {
			t.Errorf("%s is not among the lanes of its queue", got)
		}
	}
}
