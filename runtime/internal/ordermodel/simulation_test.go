package ordermodel

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 2000, "how many runs to simulate for each setup")

const (
	eventCount = 6
	maxRetries = 1
	// stepsWithFaults is the length of a run's first part. In the second, nothing fails, and the work must finish.
	stepsWithFaults    = 200
	stepsWithoutFaults = 100
)

// A setup is a kind of queue.
type setup struct {
	viaBroker               bool // whether messages pass through a broker that reorders, repeats and loses them
	continuePastDeadLetters bool
}

var setups = []setup{{false, false}, {false, true}, {true, false}, {true, true}}

// A delivery is a message in the hands of a worker.
type delivery struct {
	row       row
	handled   bool
	succeeded bool
}

// A simulation is one run. Each of its steps does nothing if it is not possible in the present state.
type simulation struct {
	random *rand.Rand
	setup  setup
	faults bool

	sent       []message // by number
	eventsSent int
	broker     []message
	store      store
	deliveries []*delivery

	// What has become of each event.
	admitted, done, givenUp, discarded [eventCount]bool
	violation                          error
}

// sometimes reports true for one call in n, as long as there are faults.
func (s *simulation) sometimes(n int) bool { return s.faults && s.random.IntN(n) == 0 }

// send sends the next event, or sometimes an earlier one again.
func (s *simulation) send() {
	m := message{number: len(s.sent), event: s.eventsSent}
	switch {
	case s.eventsSent == eventCount:
		return
	case s.eventsSent > 0 && s.sometimes(4):
		m.event = s.random.IntN(s.eventsSent)
	default:
		s.eventsSent++
	}
	s.sent = append(s.sent, m)
	if s.setup.viaBroker {
		s.broker = append(s.broker, m)
	} else {
		s.admit(m)
	}
}

func (s *simulation) admit(m message) {
	s.admitted[m.event] = true
	s.store.admit(m)
}

// receive moves any one message from the broker to the store.
func (s *simulation) receive() {
	if len(s.broker) == 0 {
		return
	}
	i := s.random.IntN(len(s.broker))
	if lost := s.sometimes(12); !lost {
		s.admit(s.broker[i])
	}
	if crashedBeforeAck := s.sometimes(4); !crashedBeforeAck {
		s.broker = slices.Delete(s.broker, i, i+1)
	}
}

func (s *simulation) fetch() {
	if fetched, ok := s.store.fetch(); ok {
		s.deliveries = append(s.deliveries, &delivery{row: fetched})
	}
}

// work takes any one delivery a step further: through its handler, or to its settlement.
func (s *simulation) work() {
	if len(s.deliveries) == 0 {
		return
	}
	i := s.random.IntN(len(s.deliveries))
	d := s.deliveries[i]
	switch {
	case s.sometimes(8): // The process crashes.
	case !d.handled:
		s.handle(d)
		return
	default:
		s.settle(d)
	}
	s.deliveries = slices.Delete(s.deliveries, i, i+1)
}

// handle commits the claim and the effect together, unless the event is done or the handler fails.
func (s *simulation) handle(d *delivery) {
	event := d.row.message.event
	d.handled = true
	d.succeeded = s.done[event] || !s.sometimes(3)
	if !d.succeeded || s.done[event] {
		return
	}
	s.done[event] = true
	for earlier := range event {
		if !s.done[earlier] && !s.givenUp[earlier] {
			s.violation = fmt.Errorf("event %d had its effect before event %d", event, earlier)
		}
	}
}

func (s *simulation) settle(d *delivery) {
	receipt := d.row.receipt
	switch {
	case d.succeeded && s.sometimes(6):
		s.store.ackWithoutOrder(receipt)
	case d.succeeded:
		s.store.ack(receipt)
	case d.row.failures < maxRetries:
		s.store.retry(receipt)
	default:
		if s.store.deadLetter(receipt) && s.setup.continuePastDeadLetters {
			s.givenUp[d.row.message.event] = true
		}
	}
}

// expireLease ends the lease of the first message. During the faults, its worker may only be slow.
func (s *simulation) expireLease() {
	if len(s.deliveries) == 0 || s.sometimes(2) {
		s.store.expireLease()
	}
}

// operate does what an operator does: close a dead letter, or skip a gap, even one that would still have closed.
func (s *simulation) operate() {
	switch {
	case len(s.store.deadLetters) > 0 && s.sometimes(4):
		event := s.store.closeDeadLetter(false).event
		s.givenUp[event] = true
		s.discarded[event] = true
	case len(s.store.deadLetters) > 0:
		s.store.closeDeadLetter(true)
	case len(s.broker) == 0 || s.sometimes(8):
		from, to := s.store.skipGap()
		for _, skipped := range s.sent[from:to] {
			s.givenUp[skipped.event] = true
		}
	}
}

// simulate makes one run, and returns an error if it breaks a promise.
func simulate(seed uint64, setup setup, mistake mistake) error {
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)),
		setup:  setup,
		store:  store{continuePastDeadLetters: setup.continuePastDeadLetters, mistake: mistake},
	}
	steps := []func(){s.send, s.receive, s.fetch, s.work, s.expireLease, s.store.heal, s.operate}

	s.faults = true
	for range stepsWithFaults {
		steps[s.random.IntN(len(steps))]()
	}
	s.faults = false
	for range stepsWithoutFaults {
		for _, step := range steps {
			step()
		}
	}

	for event := range eventCount {
		if s.admitted[event] && !s.done[event] && !s.discarded[event] {
			return fmt.Errorf("event %d never had its effect", event)
		}
	}
	return s.violation
}

func firstViolation(mistake mistake) error {
	for seed := range *seeds {
		for _, setup := range setups {
			if err := simulate(seed, setup, mistake); err != nil {
				return fmt.Errorf("seed %d, %+v: %w", seed, setup, err)
			}
		}
	}
	return nil
}

func TestTheProtocolKeepsOrderAndLosesNothing(t *testing.T) {
	if err := firstViolation(noMistake); err != nil {
		t.Error(err)
	}
}

func TestTheSimulationNoticesEachMistake(t *testing.T) {
	for _, mistake := range []mistake{
		ignoreNumbers, dropLowNumbers, acceptStaleReceipts, releaseOnRetry,
		continueBeforeBlocking, redriveAtTheEnd, neverHeal,
	} {
		err := firstViolation(mistake)
		if err == nil {
			t.Errorf("no run fails with the mistake %q", mistake)
		}
		t.Logf("%s: %v", mistake, err)
	}
}
