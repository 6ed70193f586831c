//go:build unix

package chaos_test

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

const (
	// connectionLimit is for all five processes together, which want about 60.
	connectionLimit = 12
	limitTime       = 3 * chaos.Lease

	slowSpeed   = 400_000 // bytes a second, for each consumer
	slowTime    = 5 * chaos.Lease
	largeOrders = 100
	longStall   = chaos.Lease * 7 / 2
)

// A fault goes with one slice of the orders. Each of its functions may be nil.
type fault struct {
	name string
	// prepare is called before the slice is sent, and may change it.
	prepare func(*chaos.Slice)
	// strike is called just after the producer has been given the slice.
	strike func(producer *seat)
}

// schedule returns the faults of the run, in their order.
func (r *run) schedule() []fault {
	var faults []fault
	add := func(n int, f fault) {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), f.name) {
			f = fault{}
		}
		faults = append(faults, slices.Repeat([]fault{f}, n)...)
	}
	add(r.kills-r.kills/4, fault{name: "kills", strike: func(*seat) { r.kill(r.mortal()) }})
	add(r.kills/4, fault{name: "kills", strike: r.kill})
	add(1+r.kills/10, fault{name: "pauses", strike: r.pause})
	add(1+r.kills/25, fault{name: "shutdowns", strike: func(*seat) {
		s := r.mortal()
		s.replace(s.shutDown)
	}})
	rare := 1 + r.kills/200
	if !r.naive {
		add(rare, r.killer("fragile"))
		add(rare, r.killer("fragile-grouped"))
	}
	for _, name := range []serverName{database, nats} {
		if r.servers[name] != nil {
			add(1+r.kills/4, fault{name: "cuts", strike: func(producer *seat) {
				r.cut(r.anyone(producer), name, time.Duration(r.random.IntN(60))*time.Millisecond)
			}})
			add(cmp.Or(*restarts, 1+r.kills/60), r.restart(name))
			add(rare, r.slowLink(name))
		}
	}
	if r.servers[database] != nil {
		add(1+r.kills/100, r.failover())
		add(rare, r.limit())
	}
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })

	// Most faults close connections, and would so free a process that is stuck on the old primary. After a
	// failover, a slice must therefore be sent and finished without one.
	for i := len(faults) - 1; i >= 0; i-- {
		if faults[i].name == "failovers" {
			faults = slices.Insert(faults, i+1, fault{strike: func(*seat) {
				r.await("work goes on at the new primary", func() bool { return r.evidence.allEnded(r.sent) })
			}})
		}
	}
	return faults
}

// mortal picks a consumer that may be ended.
func (r *run) mortal() *seat { return r.consumers[1+r.random.IntN(len(r.consumers)-1)] }

func (r *run) anyone(producer *seat) *seat {
	seats := append(slices.Clone(r.consumers), producer)
	return seats[r.random.IntN(len(seats))]
}

func (r *run) kill(s *seat) {
	s.replace(func(p *process) { r.strikes.during(s.role.Seat, p.kill) })
}

// pause records no strike, since a consumer notices by itself that it has stood still. But it cannot say so if it
// is killed first, and then the kill is the strike.
func (r *run) pause(producer *seat) { r.anyone(producer).working().pause(chaos.Lease * 3 / 2) }

func (r *run) cut(s *seat, name serverName, after time.Duration) {
	began := time.Now()
	s.proxies[name].Cut(after)
	if name == database {
		r.strikes.add(s.role.Seat, began, time.Now().Add(after))
	}
}

// killer makes one order of a slice a message that kills its process. It takes the first, so that others wait behind it.
func (r *run) killer(queue string) fault {
	return fault{name: "killers", prepare: func(slice *chaos.Slice) {
		for order := slice.From; order < slice.To; order++ {
			if chaos.QueueOf(order) == queue && !chaos.Doomed(order) {
				slice.Killers = []int64{order}
				r.evidence.of(queue, order).killer = true
				return
			}
		}
		r.t.Fatalf("a slice of %d orders has none for %s; raise -orders", slice.To-slice.From, queue)
	}}
}

// awaitStretch prepares a fault that cannot begin during a connection limit or a slow link.
func (r *run) awaitStretch(*chaos.Slice) { r.stretch.Wait() }

func (r *run) restart(name serverName) fault {
	restart := func() {
		r.servers[name].Crash()
		r.servers[name].Start()
	}
	return fault{name: "restarts", prepare: r.awaitStretch, strike: func(*seat) {
		if name == database {
			r.strikes.during(everySeat, restart)
		} else {
			restart()
		}
	}}
}

// failover promotes a replica. Open connections stay with the old primary, which runs until the next failover.
func (r *run) failover() fault {
	var replica, retired *testserver.Server
	prepare := func(slice *chaos.Slice) {
		r.awaitStretch(slice)
		if retired != nil {
			r.strikes.during(everySeat, retired.Crash)
		}
		replica = r.servers[database].Replica()
	}
	return fault{name: "failovers", prepare: prepare, strike: func(*seat) {
		retired, r.servers[database] = r.servers[database], replica
		r.strikes.during(everySeat, func() {
			retired.FailOver(replica)
			for _, s := range slices.Concat(r.consumers, r.producers) {
				s.proxies[database].SwitchTo(replica)
			}
			r.connect()
		})
	}}
}

// limit lets the database refuse most connections for a while. It begins with a cut, as a limit does not touch the
// connections that are open. Only that cut is a strike: a refused connection must not put an effect in doubt.
func (r *run) limit() fault {
	return fault{name: "limits", prepare: r.awaitStretch, strike: func(*seat) {
		server := r.servers[database]
		server.LimitConnections(connectionLimit)
		for _, s := range slices.Concat(r.consumers, r.producers) {
			r.cut(s, database, 0)
		}
		r.stretch.Go(func() {
			time.Sleep(limitTime)
			server.LimitConnections(0)
		})
	}}
}

// slowLink throttles each consumer's link to a server while large orders arrive, and stalls one of the links.
func (r *run) slowLink(name serverName) fault {
	prepare := func(slice *chaos.Slice) {
		r.awaitStretch(slice)
		slice.LargeBelow = slice.From + largeOrders
	}
	setSpeed := func(bytesPerSecond int) {
		for _, s := range r.consumers {
			s.proxies[name].Limit(bytesPerSecond)
		}
	}
	return fault{name: "slow-links", prepare: prepare, strike: func(*seat) {
		if name == database {
			r.strikes.add(everySeat, time.Now(), time.Now().Add(slowTime))
		}
		stalled := r.consumers[r.random.IntN(len(r.consumers))]
		stallAt := time.Duration(r.random.Int64N(int64(slowTime - longStall)))
		setSpeed(slowSpeed)
		r.stretch.Go(func() {
			time.Sleep(stallAt)
			stalled.proxies[name].Stall(longStall)
			time.Sleep(slowTime - stallAt)
			setSpeed(0)
		})
	}}
}
