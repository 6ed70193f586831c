//go:build unix

package chaos_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	seed     = flag.Uint64("seed", 1, "of the faults")
	orders   = flag.Int64("orders", 216_000, "for each setup of the long run")
	kills    = flag.Int("kills", 250, "for each setup of the long run")
	restarts = flag.Int("restarts", 0, "of each server; the default is one, and one more for each 60 kills")
	only     = flag.String("faults", "", "only these, with commas between: "+
		"kills, killers, pauses, shutdowns, cuts, restarts, failovers, limits, slow-links")
)

var setups = []struct {
	name string
	plan
}{
	{"sqlite", plan{store: "sqlite"}},
	{"postgres", plan{store: "postgres"}},
	{"mysql", plan{store: "mysql"}},
	{"jetstream", plan{store: "postgres", jetStream: true}},
}

// check plays a run, and fails the test for each promise that it breaks.
func check(t testing.TB, r *run) verdict {
	v := r.play()
	t.Logf("seed %d: %d keys, %v, %d crashes: %d lost, %d doubled, %d unearned dead letters; "+
		"%d repeated with their key, %d held in doubt of %d struck, %d repairs",
		*seed, v.keys, r.faults, r.evidence.crashes,
		len(v.lost), len(v.doubled), len(v.unearned), v.repeats, v.inDoubt, v.struck, r.evidence.repairs)
	for _, broken := range [][]string{v.lost, v.doubled, v.unearned} {
		for _, line := range broken[:min(len(broken), 10)] {
			t.Error(line)
		}
	}
	// A fault leaves an unknown outcome for each worker that it strikes. A busy machine lets a few more leases lapse.
	const workers = 8
	ofOne := r.faults["kills"] + r.evidence.crashes + r.faults["pauses"] + r.faults["cuts"]
	ofAll := r.faults["restarts"] + r.faults["failovers"] + r.faults["limits"] + r.faults["slow-links"]
	struck := workers * (ofOne + len(r.consumers)*ofAll)
	if max(v.inDoubt, v.repeats) > 2*struck {
		t.Error("the faults do not explain so many dead letters or repeats")
	}
	return v
}

func TestShortRun(t *testing.T) {
	program := storetest.Build(t, "./actor")
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			s.orders, s.kills = 3000, 8
			check(t, newRun(t, program, s.plan))
		})
	}
	// Nearly each kill finds a consumer between a claim and its effect, but none is sure to.
	t.Run("the naive recipe loses work", func(t *testing.T) {
		for range 10 {
			if v := newRun(t, program, plan{store: "sqlite", orders: 1000, kills: 4, naive: true}).play(); len(v.lost) > 0 {
				t.Logf("%d lost, such as %s", len(v.lost), v.lost[0])
				return
			}
		}
		t.Error("the checker found nothing")
	})
}

// BenchmarkLongRun is a benchmark since it takes minutes, and measures memory.
func BenchmarkLongRun(b *testing.B) {
	program := storetest.Build(b, "./actor")
	var names []string
	var columns [][]figure
	for _, s := range setups {
		b.Run(s.name, func(b *testing.B) {
			s.orders, s.kills = *orders, *kills
			began := time.Now()
			r := newRun(b, program, s.plan)
			v := check(b, r)
			if len(r.heap) == 0 {
				return // it failed at its start
			}
			names, columns = append(names, s.name), append(columns, r.figures(v, time.Since(began)))
			if len(r.heap) >= 30 && growth(r.heap) > 1.5 { // a shorter run is mostly warm-up
				b.Errorf("the heap has grown: %.0f", r.heap)
			}
		})
	}
	if len(columns) > 0 {
		fmt.Print("\n", table(names, columns), "\n")
	}
}
