//go:build unix

package chaos_test

import (
	"bufio"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// evidence is what the checker knows: the tables of effects, the journal, the dead letters, and the times of the
// faults. It never reads a claim, because the claims are what is being tested.
type evidence struct {
	items            map[item]*facts
	accounts         map[account][]entry // of the ordered queues
	disruptions      disruptions
	ended            int   // the number of keys for which a delivery has ended in an ack
	endedBelow       int64 // the first order for which allEnded does not hold yet
	repairs, crashes int

	journal *bufio.Reader
	partial string // the start of a line that is still being written
	offset  int64  // how much of the journal has been read
}

// An item is an order on one queue, and so stands for one key.
type item struct {
	queue string
	order int64
}

// An account is one order key on one queue.
type account struct{ queue, name string }

// An entry is an effect that a subscriber has committed.
type entry struct {
	order   int64
	earlier int // how many entries of its account had committed when its handler began
}

// facts is the evidence about one key.
type facts struct {
	rows      int // in the tables of effects
	calls     int // to the provider
	letters   []letter
	killer    bool   // whether the order was sent to kill its process
	crashes   int    // how often it killed a process
	wrongKey  bool   // whether the provider was called with another key
	doneAt    int64  // the journal's size when a delivery first reported that the key is done
	lastBegan int64  // the journal's size at the start of the last delivery that called the provider
	ended     bool   // whether a delivery has ended in an ack
	holders   []span // the deliveries of a payout that can have held its claim
}

type letter struct{ reason, lastError string }

// A span is a period of time on one node, in Unix nanoseconds.
type span struct {
	node     int
	from, to int64
}

// everyNode is the node of a disruption of the database itself.
const everyNode = 0

// disruptions holds the periods in which a fault can have kept a process from its claims. It is safe for concurrent
// use.
type disruptions struct {
	mu    sync.Mutex
	spans []span
}

func (s *disruptions) add(node int, from, to time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = append(s.spans, span{node, from.UnixNano(), to.UnixNano()})
}

// during calls fault, and records the time that it takes as a disruption.
func (s *disruptions) during(node int, fault func()) {
	began := time.Now()
	fault()
	s.add(node, began, time.Now())
}

// hit reports whether a disruption overlapped a delivery.
func (s *disruptions) hit(delivery span) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.spans, func(fault span) bool {
		sameNode := fault.node == delivery.node || fault.node == everyNode
		return sameNode && fault.from <= delivery.to && delivery.from <= fault.to
	})
}

func newEvidence(journal io.Reader) *evidence {
	return &evidence{items: map[item]*facts{}, accounts: map[account][]entry{}, journal: bufio.NewReader(journal)}
}

// of returns the facts about a key, which are empty at first.
func (e *evidence) of(queue string, order int64) *facts {
	it := item{queue, order}
	if e.items[it] == nil {
		it.queue = strings.Clone(queue)
		e.items[it] = new(facts)
	}
	return e.items[it]
}

// readJournal reads what has been added since the last call.
func (e *evidence) readJournal(t testing.TB) {
	for {
		text, err := e.journal.ReadString('\n')
		e.partial += text
		e.offset += int64(len(text))
		if err != nil {
			return
		}
		words := strings.Fields(e.partial)
		e.partial = ""
		if len(words) > 0 && words[len(words)-1] == "." {
			e.readLine(t, words)
		}
	}
}

// readLine adds one of the lines that [chaos.Role.Journal] describes to the evidence.
func (e *evidence) readLine(t testing.TB, words []string) {
	number := func(s string) int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		ok(t, err)
		return n
	}
	// unfinished returns the span of a delivery that has begun, and has not ended.
	unfinished := func(node, from string) span {
		return span{int(number(node)), number(from), math.MaxInt64}
	}

	switch words[0] {
	case "call": // QUEUE ORDER KEY SIZE
		f := e.of(words[1], number(words[2]))
		f.calls++
		f.lastBegan = max(f.lastBegan, number(words[4]))
		f.wrongKey = f.wrongKey || words[3] != words[1]+":"+words[2]
	case "end": // KEY OUTCOME
		queue, order, _ := strings.Cut(words[1], ":")
		f := e.of(queue, number(order))
		if words[2] != "dead_letter" && f.doneAt == 0 {
			f.doneAt = e.offset
		}
		if !f.ended {
			f.ended = true
			e.ended++
		}
	case "crash": // QUEUE ORDER
		e.of(words[1], number(words[2])).crashes++
		e.crashes++
	case "repair":
		e.repairs++
	case "starved": // NODE FROM TO
		e.disruptions.add(int(number(words[1])), time.Unix(0, number(words[2])), time.Unix(0, number(words[3])))
	case "begin": // ORDER NODE FROM
		f := e.of("payouts", number(words[1]))
		f.holders = append(f.holders, unfinished(words[2], words[3]))
	case "finish": // ORDER NODE FROM TO OUTCOME HANDLED
		f := e.of("payouts", number(words[1]))
		i := slices.Index(f.holders, unfinished(words[2], words[3]))
		f.holders[i].to = number(words[4])
		// A delivery that was acked without running its handler only saw another delivery's claim, and held none.
		if words[6] == "false" && (words[5] == "duplicate" || words[5] == "dead_letter") {
			f.holders = slices.Delete(f.holders, i, i+1)
		}
	default:
		t.Fatalf("the journal has an unknown line: %q", words)
	}
}

// readTables adds the effects and the dead letters to the evidence.
func (e *evidence) readTables(t testing.TB, db *sqlx.DB) {
	var effects []struct {
		Queue string
		Order int64 `db:"order_id"`
	}
	ok(t, db.SelectContext(t.Context(), &effects, `SELECT queue, order_id FROM effects`))
	for _, row := range effects {
		e.of(row.Queue, row.Order).rows++
	}

	var entries []struct {
		Queue, Account string
		Order          int64 `db:"order_id"`
		Earlier        int
	}
	ok(t, db.SelectContext(t.Context(), &entries, `SELECT queue, account, order_id, earlier FROM entries`))
	for _, row := range entries {
		e.addEntry(account{row.Queue, row.Account}, entry{row.Order, row.Earlier})
	}

	var letters []struct {
		Queue, Reason string
		LastError     string `db:"last_error"`
		Body          []byte
	}
	ok(t, db.SelectContext(t.Context(), &letters, `SELECT queue, reason, last_error, body FROM qgen_dead_letters`))
	for _, row := range letters {
		var body struct{ ID int64 }
		ok(t, json.Unmarshal(row.Body, &body))
		f := e.of(row.Queue, body.ID)
		f.letters = append(f.letters, letter{row.Reason, row.LastError})
	}
}

func (e *evidence) addEntry(a account, committed entry) {
	e.of(a.queue, committed.order).rows++
	if chaos.Ordered(a.queue) {
		e.accounts[a] = append(e.accounts[a], committed)
	}
}

// allEnded reports whether a delivery has ended in an ack for each order below sent, for its entry in each
// subscriber, and for each email that their handlers have sent.
func (e *evidence) allEnded(sent int64) bool {
	for ; e.endedBelow < sent; e.endedBelow++ {
		order := e.endedBelow
		f := e.of(chaos.QueueOf(order), order)
		awaitsEmail := f.doneAt > 0 && chaos.SendsEmail(order) && !e.of("emails", order).ended
		awaitsEntry := func(queue string) bool { return !e.of(queue, order).ended }
		if !f.ended || awaitsEmail || slices.ContainsFunc(chaos.SubscribersOf(order), awaitsEntry) {
			return false
		}
	}
	return true
}
