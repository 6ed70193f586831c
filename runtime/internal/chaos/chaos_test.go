//go:build unix

package chaos_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	seed     = flag.Uint64("seed", 1, "of the faults")
	orders   = flag.Int64("orders", 240_000, "for each setup of the long run")
	kills    = flag.Int("kills", 260, "for each setup of the long run")
	restarts = flag.Int("restarts", 0, "of each server; the default is one, and one more for each 60 kills")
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

func keep(t testing.TB, r *run) verdict {
	v := r.play()
	t.Logf("seed %d: %d keys, %v: %d lost, %d doubled; %d repeated with their key, %d held in doubt, %d other dead letters, %d repairs",
		*seed, v.keys, r.faults, len(v.lost), len(v.doubled), v.repeats, v.inDoubt, v.unlucky, r.evidence.repairs)
	for _, broken := range [][]string{v.lost, v.doubled} {
		for _, line := range broken[:min(len(broken), 10)] {
			t.Error(line)
		}
	}
	// A fault leaves an unknown outcome for each worker that it strikes. A busy machine lets a few more leases lapse.
	const workers = 8
	struck := workers * (r.faults["kills"] + r.faults["pauses"] + r.faults["cuts"] + len(r.consumers)*r.faults["restarts"])
	if v.unlucky > v.keys/100 || max(v.inDoubt, v.repeats) > 2*struck {
		t.Error("the faults do not explain so many dead letters or repeats")
	}
	return v
}

func TestShortRun(t *testing.T) {
	program := storetest.Build(t, "./actor")
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			s.orders, s.kills = 3000, 8
			keep(t, newRun(t, program, s.plan))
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
	for _, s := range setups {
		b.Run(s.name, func(b *testing.B) {
			s.orders, s.kills = *orders, *kills
			r := newRun(b, program, s.plan)
			v := keep(b, r)
			if b.Failed() {
				return
			}
			_, connections := r.consumers[0].proxy.connections()
			for unit, value := range map[string]float64{
				"keys": float64(v.keys), "kills": float64(r.kills), "lost": float64(len(v.lost)), "doubled": float64(len(v.doubled)),
				"heap-growth": growth(r.heap), "heap-MB": slices.Max(r.heap) / 1e6, "goroutines": slices.Max(r.goroutines), "connections": float64(connections),
			} {
				b.ReportMetric(value, unit)
			}
			if len(r.heap) >= 30 && growth(r.heap) > 1.5 { // a shorter run is mostly warm-up
				b.Errorf("the heap has grown: %.0f", r.heap)
			}
		})
	}
}

// growth divides the median of the last third of samples by that of the first.
func growth(samples []float64) float64 {
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	third := len(samples) / 3
	return median(samples[len(samples)-third:]) / median(samples[:third])
}
