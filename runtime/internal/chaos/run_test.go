//go:build unix

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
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

type serverName int

const (
	database serverName = iota
	nats
)

type run struct {
	plan
	t       testing.TB
	random  *rand.Rand
	servers map[serverName]*testserver.Server // the database is the current primary; SQLite has none
	db      atomic.Pointer[sqlx.DB]           // the run's own way to the database, which no fault touches
	// The first consumer is never killed, so that a leak can add up in it.
	consumers, producers []*seat

	sent     int64          // the orders below this have been given to a producer
	stretch  sync.WaitGroup // a fault that lasts for seconds, while others go on
	strikes  *strikes
	evidence *evidence

	faults           map[string]int
	heap, goroutines []float64 // of the first consumer, over time
}

func newRun(t testing.TB, program string, p plan) *run {
	r := &run{
		plan: p, t: t, random: rand.New(rand.NewPCG(*seed, uint64(p.orders))),
		servers: map[serverName]*testserver.Server{}, faults: map[string]int{},
	}
	// A server hands each commit to the kernel, which is enough for a crash of its process.
	switch p.store {
	case "postgres":
		r.servers[database] = testserver.StartPostgres(t, "--fsync=off")
	case "mysql":
		r.servers[database] = testserver.StartMySQL(t, "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0")
	}
	if p.jetStream {
		r.servers[nats] = testserver.StartNATS(t)
	}
	role := chaos.Role{Setup: acceptance.Setup{Store: p.store, DSN: filepath.Join(t.TempDir(), "shop.db")}}
	r.createTables(role.Setup)

	dir := t.ArtifactDir()
	journal, err := os.Create(filepath.Join(dir, "journal"))
	ok(t, err)
	t.Cleanup(func() { _ = journal.Close() })
	r.evidence = newEvidence(journal)
	r.strikes = &r.evidence.strikes

	role.Journal, role.Log, role.Naive = journal.Name(), filepath.Join(dir, "log"), p.naive
	for role.Seat = 1; role.Seat <= 5; role.Seat++ {
		role.Survivor, role.Producer = role.Seat == 1, role.Seat > 3
		if role.Producer {
			r.producers = append(r.producers, r.newSeat(program, role))
		} else {
			r.consumers = append(r.consumers, r.newSeat(program, role))
		}
	}
	return r
}

func (r *run) createTables(setup acceptance.Setup) {
	server := r.servers[database]
	if server != nil {
		setup.DSN = server.AppDSN
	}
	_, db, closeAll, err := setup.Open(r.t.Context())
	ok(r.t, err)
	db.MustExec(`CREATE TABLE effects (queue VARCHAR(20) NOT NULL, order_id BIGINT NOT NULL)`)
	db.MustExec(`CREATE TABLE probe (n BIGINT NOT NULL)`)
	db.MustExec(`INSERT INTO probe VALUES (0)`)
	if server == nil {
		r.db.Store(db)
		r.t.Cleanup(func() { _ = closeAll() })
		return
	}
	ok(r.t, closeAll())
	r.connect()
}

// connect points the run's own statements at the current primary.
func (r *run) connect() {
	driver := map[string]string{"postgres": "pgx", "mysql": "mysql"}[r.store]
	db, err := sqlx.Open(driver, r.servers[database].DSN)
	ok(r.t, err)
	r.t.Cleanup(func() { _ = db.Close() })
	r.db.Store(db)
}

// newSeat starts a process that reaches each server through a proxy of its own.
func (r *run) newSeat(program string, role chaos.Role) *seat {
	s := &seat{t: r.t, program: program, role: role, strikes: r.strikes, proxies: map[serverName]*testserver.Proxy{}}
	for name, server := range r.servers {
		s.proxies[name] = server.Proxy()
		if name == database {
			s.role.DSN = s.proxies[name].AppDSN
		} else {
			s.role.NATS = s.proxies[name].DSN
		}
	}
	s.open()
	return s
}

// play does the whole run. If the consumers stall, it judges what has been sent.
func (r *run) play() verdict {
	ctx, stopProbe := context.WithCancel(r.t.Context())
	var probing sync.WaitGroup
	probing.Go(func() { r.probe(ctx) })
	defer probing.Wait()
	defer stopProbe()

	r.sendWithFaults()
	r.await("the database holds no message", func() bool {
		var n int
		return r.db.Load().Get(&n, `SELECT COUNT(*) FROM qgen_messages`) == nil && n == 0
	})
	if r.jetStream { // whose counts are not to be trusted after a crash
		r.await("each key has ended", func() bool { return r.evidence.allEnded(r.sent) })
	}
	for _, s := range r.consumers {
		if r.t.Failed() {
			s.close().kill()
		} else {
			s.shutDown(s.close())
		}
	}
	r.evidence.readJournal(r.t)
	r.evidence.readTables(r.t, r.db.Load())
	return r.evidence.judge(r.sent)
}

// sendWithFaults hands out the orders a slice at a time, with a fault after each. It keeps a few slices ahead
// of the consumers, so that each fault finds them busy.
func (r *run) sendWithFaults() {
	faults := r.schedule()
	size := r.orders / int64(len(faults))
	var sending [2]sync.WaitGroup
	defer r.stretch.Wait()
	defer sending[0].Wait()
	defer sending[1].Wait()
	for i, fault := range faults {
		slice := chaos.Slice{From: r.sent, To: r.orders * int64(i+1) / int64(len(faults))}
		r.await("the consumers have caught up", func() bool {
			return int64(r.evidence.ended) >= (slice.From-3*size)*21/20 // one order in twenty sends an email
		})
		sending[i%2].Wait()
		if r.t.Failed() {
			return
		}
		if fault.prepare != nil {
			fault.prepare(&slice)
		}
		producer := r.producers[i%2]
		sending[i%2].Go(func() { producer.produce(slice) })
		r.sent = slice.To
		time.Sleep(time.Duration(r.random.IntN(30_000)) * time.Microsecond) // the moment of the fault
		if fault.strike != nil {
			fault.strike(producer)
		}
		if fault.name != "" {
			r.faults[fault.name]++
		}
		if i%10 == 0 {
			r.measure()
		}
	}
}

// probe commits a small write ten times a second, and records a strike whenever that stalls. A busy disk can
// cause that, and so can a paused process that holds SQLite's lock.
func (r *run) probe(ctx context.Context) {
	const interval = 100 * time.Millisecond
	for ctx.Err() == nil {
		began := time.Now()
		time.Sleep(interval)
		_, _ = r.db.Load().ExecContext(ctx, `UPDATE probe SET n = n + 1`) // the faults that fail it are recorded
		if time.Since(began) > interval+chaos.Stall {
			r.strikes.add(everySeat, began, time.Now())
		}
	}
}

// await follows the journal until holds, or until the run has failed.
func (r *run) await(what string, holds func() bool) {
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(2*hung); !r.t.Failed(); <-tick {
		r.evidence.readJournal(r.t)
		if holds() {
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
