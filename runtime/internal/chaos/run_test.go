//go:build unix

package chaos_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/internal/acceptance"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var ok, eventually = storetest.OK, storetest.Eventually

// hung is when the run gives up on an event.
const hung = time.Minute

// A plan is the size of a run. The seed decides the order, the victims and the moments of its faults.
type plan struct {
	store     string
	jetStream bool
	orders    int64
	kills     int
	naive     bool
}

type run struct {
	plan
	t       testing.TB
	random  *rand.Rand
	setup   acceptance.Setup
	servers []*testserver.Server
	db      *sqlx.DB
	// The first consumer is never killed, so that a leak can add up in it.
	consumers, producers []*seat
	evidence             *evidence

	faults           map[string]int
	heap, goroutines []float64 // of the first consumer, over time
}

func newRun(t testing.TB, program string, p plan) *run {
	r := &run{plan: p, t: t, random: rand.New(rand.NewPCG(*seed, uint64(p.orders))), faults: map[string]int{}}
	r.setup = acceptance.Setup{Store: p.store, DSN: filepath.Join(t.TempDir(), "shop.db")}
	if start := map[string]func(testing.TB, ...string) *testserver.Server{"postgres": testserver.StartPostgres, "mysql": testserver.StartMySQL}[p.store]; start != nil {
		r.servers = append(r.servers, start(t))
		r.setup.DSN = r.servers[0].DSN
	}
	if p.jetStream {
		r.servers = append(r.servers, testserver.StartNATS(t))
		r.setup.NATS = r.servers[len(r.servers)-1].DSN
	}
	_, db, closeAll, err := r.setup.Open(t.Context())
	ok(t, err)
	t.Cleanup(func() { _ = closeAll() })
	r.db = db
	db.MustExec(`CREATE TABLE effects (queue VARCHAR(10) NOT NULL, order_id BIGINT NOT NULL)`)

	journal, err := os.Create(filepath.Join(t.TempDir(), "journal"))
	ok(t, err)
	t.Cleanup(func() { _ = journal.Close() })
	r.evidence = newEvidence(journal)
	for i := range 3 {
		r.consumers = append(r.consumers, newSeat(t, program, chaos.Role{Setup: r.setup, Journal: journal.Name(), Refunds: i == 0, Naive: p.naive}))
	}
	for range 2 {
		r.producers = append(r.producers, newSeat(t, program, chaos.Role{Setup: r.setup, Producer: true}))
	}
	return r
}

// schedule returns the faults of the run. Each strikes while a producer has just been given work.
func (r *run) schedule() (faults []func(producer *seat)) {
	add := func(name string, n int, fault func(producer *seat)) {
		r.faults[name] += n
		faults = append(faults, slices.Repeat([]func(*seat){fault}, n)...)
	}
	mortal := func() *seat { return r.consumers[1+r.random.IntN(2)] }
	anyone := func(producer *seat) *seat { return append(r.consumers[:3:3], producer)[r.random.IntN(4)] }
	add("kills", r.kills-r.kills/4, func(*seat) { mortal().replace((*process).sigkill) })
	add("kills", r.kills/4, func(producer *seat) { producer.replace((*process).sigkill) })
	add("pauses", 1+r.kills/10, func(producer *seat) { anyone(producer).process().pause(chaos.Lease * 3 / 2) })
	add("shutdowns", 1+r.kills/25, func(*seat) {
		s := mortal()
		s.replace(s.shutDown)
	})
	for _, server := range r.servers {
		add("cuts", 1+r.kills/4, func(producer *seat) { anyone(producer).proxy.cut(time.Duration(r.random.IntN(60)) * time.Millisecond) })
		add("restarts", cmp.Or(*restarts, 1+r.kills/60), func(*seat) {
			server.Crash()
			server.Start()
		})
	}
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// play hands out the orders a slice at a time, with a fault after each. It keeps a few slices ahead
// of the consumers, so that each fault finds them busy. If they stall, it judges what has been sent.
func (r *run) play() verdict {
	faults := r.schedule()
	slice := (r.orders + int64(len(faults)) - 1) / int64(len(faults))
	var sending [2]sync.WaitGroup
	defer sending[0].Wait()
	defer sending[1].Wait()
	var sent int64
	for i, fault := range faults {
		from, to, producer := sent, min(sent+slice, r.orders), r.producers[i%2]
		r.await("the consumers have caught up", func() bool {
			return int64(r.evidence.ended) >= (from-3*slice)*21/20 // one order in twenty sends an email
		})
		if r.t.Failed() {
			break
		}
		sending[i%2].Wait()
		sending[i%2].Go(func() { producer.produce(from, to) })
		sent = to
		time.Sleep(time.Duration(r.random.IntN(30_000)) * time.Microsecond) // the moment of the fault
		if fault(producer); i%10 == 0 {
			r.measure()
		}
	}
	sending[0].Wait()
	sending[1].Wait()
	r.await("the database holds no message", func() bool {
		var n int
		return r.db.Get(&n, `SELECT COUNT(*) FROM qgen_messages`) == nil && n == 0
	})
	if r.jetStream { // whose counts are not to be trusted after a crash
		r.await("each key has ended", func() bool { return r.evidence.allEnded(sent) })
	}
	for _, s := range r.consumers {
		s.shutDown(s.process())
	}
	r.evidence.readJournal(r.t)
	r.evidence.readTables(r.t, r.db)
	return r.evidence.judge(sent)
}

// await follows the journal until holds, or until the run has failed.
func (r *run) await(what string, holds func() bool) {
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(2*hung); !r.t.Failed(); <-tick {
		if r.evidence.readJournal(r.t); holds() {
			return
		}
		if time.Now().After(deadline) {
			r.t.Error("gave up waiting until", what)
		}
	}
}

func (r *run) measure() {
	var heap, goroutines float64
	_, err := fmt.Sscan(r.consumers[0].process().ask("heap"), &heap, &goroutines)
	ok(r.t, err)
	r.heap, r.goroutines = append(r.heap, heap), append(r.goroutines, goroutines)
}
