//go:build unix

package chaos_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/chaos"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed that chooses the order, the targets and the moments of the faults")
	orders   = flag.Int64("orders", 216_000, "the number of orders for each setup of the long run")
	kills    = flag.Int("kills", 250, "the number of kills for each setup of the long run")
	restarts = flag.Int("restarts", 0, "how often each server crashes; the default is 1, plus 1 for each 60 kills")
	only     = flag.String("faults", "", "inject only the faults in this comma-separated list: "+
		"kills, killers, pauses, shutdowns, cuts, restarts, failovers, limits, slow-links")
)

var setups = []struct {
	name string
	plan plan
}{
	{"sqlite", plan{store: "sqlite"}},
	{"postgres", plan{store: "postgres"}},
	{"mysql", plan{store: "mysql"}},
	{"jetstream", plan{store: "postgres", jetStream: true}},
}

// check executes a run, and fails the test for each promise that is broken.
func check(t testing.TB, r *run) verdict {
	v := r.execute()
	t.Logf("seed %d: %d keys, %v, %d crashes: %d lost, %d doubled, %d out of order, %d unearned dead letters; "+
		"%d repeated with their key, %d held in doubt of %d disrupted, %d repairs",
		*seed, v.keys, r.injected, r.evidence.crashes,
		len(v.lost), len(v.doubled), len(v.swapped), len(v.unearned),
		v.repeats, v.inDoubt, v.disrupted, r.evidence.repairs)
	for _, broken := range [][]string{v.lost, v.doubled, v.swapped, v.unearned} {
		for _, line := range broken[:min(len(broken), 4)] {
			t.Error(line)
		}
	}
	if len(v.brokenKeys) > 0 {
		t.Logf("the consumers' log has this about %s:\n%s", v.brokenKeys[0], r.logOf(v.brokenKeys[0]))
	}

	// A fault leaves at most one unknown outcome for each worker of each process that it hits. Allow twice that,
	// because a busy machine lets a few more leases expire.
	const workers = 8
	hitOneProcess := r.injected["kills"] + r.evidence.crashes + r.injected["pauses"] + r.injected["cuts"]
	hitAll := r.injected["restarts"] + r.injected["failovers"] + r.injected["limits"] + r.injected["slow-links"]
	workersHit := workers * (hitOneProcess + len(r.consumers)*hitAll)
	if max(v.inDoubt, v.repeats) > 2*workersHit {
		t.Error("the faults do not explain so many dead letters or repeats")
	}
	return v
}

func TestShortRun(t *testing.T) {
	program := storetest.Build(t, "./actor")
	for i, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			s.plan.orders = 3000
			s.plan.kills = 8
			// A killer takes several seconds, so the setups take turns with two of the three kinds.
			s.plan.killersIn = []string{"fragile-batched", []string{"fragile", "fragile-grouped"}[i%2]}
			check(t, newRun(t, program, s.plan))
		})
	}

	// This is the control. Nearly every kill finds a naive consumer between a claim and its effect, but none is sure
	// to, so try several times.
	t.Run("the naive recipe loses work", func(t *testing.T) {
		for range 10 {
			naive := plan{store: "sqlite", orders: 1000, kills: 4, naive: true}
			if v := newRun(t, program, naive).execute(); len(v.lost) > 0 {
				t.Logf("%d lost, such as %s", len(v.lost), v.lost[0])
				return
			}
		}
		t.Error("the checker found nothing")
	})

	t.Run("a careless store swaps one entry and drops another", func(t *testing.T) {
		v := newRun(t, program, plan{store: "sqlite", orders: 100, careless: true}).execute()
		if len(v.lost) != 1 || len(v.swapped) != 1 || len(v.broken()) != 2 {
			t.Fatalf("want one entry lost and one account out of order, got %q", v.broken())
		}
		if !strings.HasPrefix(v.lost[0], fmt.Sprint(item{"audit", chaos.MissedOrder})) {
			t.Error("the wrong entry is lost:", v.lost[0])
		}
		swapped := account{"ledger", chaos.AccountOf(chaos.SwappedOrder, 4)} // 4 is the first producer's node
		if !strings.HasPrefix(v.swapped[0], fmt.Sprint(swapped)) {
			t.Error("the wrong account is out of order:", v.swapped[0])
		}
	})
}

// BenchmarkLongRun is the long run. It is a benchmark so that go test skips it by default: it takes minutes. It also
// checks that the heap does not grow.
func BenchmarkLongRun(b *testing.B) {
	program := storetest.Build(b, "./actor")
	var names []string
	var columns [][]figure
	for _, s := range setups {
		b.Run(s.name, func(b *testing.B) {
			s.plan.orders = *orders
			s.plan.kills = *kills
			s.plan.killersIn = []string{"fragile", "fragile-grouped", "fragile-batched"}
			began := time.Now()
			r := newRun(b, program, s.plan)
			v := check(b, r)
			if len(r.heap) == 0 {
				return // the run failed before its first measurement
			}
			names = append(names, s.name)
			columns = append(columns, r.figures(v, time.Since(began)))
			if len(r.heap) >= 30 && growth(r.heap) > 1.5 { // a shorter run is mostly warm-up
				b.Errorf("the heap has grown: %.0f", r.heap)
			}
		})
	}

	if len(columns) > 0 {
		fmt.Print("\n", table(names, columns), "\n")
	}
}
