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

// evidence is what the checker knows: the table of effects, the journal, the dead letters, and when the faults
// struck. It never looks at a claim.
type evidence struct {
	items            map[item]*facts
	strikes          strikes
	ended            int   // items of which a delivery has ended in an ack
	endedBelow       int64 // the first order for which allEnded does not hold yet
	repairs, crashes int

	journal *bufio.Reader
	partial string
	offset  int64
}

type item struct {
	queue string
	order int64
}

type facts struct {
	rows, calls int
	letters     []letter
	killer      bool // whether the order was sent to kill its process
	crashes     int  // how often it did
	wrongKey    bool
	doneAt      int64 // the journal's size once a delivery had said that the key is done
	lastBegan   int64 // its size at the start of the last delivery that called the provider
	ended       bool
	holders     []span // the deliveries of a payout that can have held its claim
}

type letter struct{ reason, lastError string }

// A span is a time in which something went on in one seat. It is in Unix nanoseconds.
type span struct {
	seat     int
	from, to int64
}

// everySeat is the seat of a strike at the database itself.
const everySeat = 0

// strikes are the times at which a fault can have come between a process and its claims.
// They are safe for concurrent use.
type strikes struct {
	mu    sync.Mutex
	spans []span
}

func (s *strikes) add(seat int, from, to time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = append(s.spans, span{seat, from.UnixNano(), to.UnixNano()})
}

func (s *strikes) during(seat int, fault func()) {
	began := time.Now()
	fault()
	s.add(seat, began, time.Now())
}

// hit reports whether a strike fell in a delivery.
func (s *strikes) hit(delivery span) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.spans, func(strike span) bool {
		sameSeat := strike.seat == delivery.seat || strike.seat == everySeat
		return sameSeat && strike.from <= delivery.to && delivery.from <= strike.to
	})
}

func newEvidence(journal io.Reader) *evidence {
	return &evidence{items: map[item]*facts{}, journal: bufio.NewReader(journal)}
}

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

// readLine takes one of the lines that [chaos.Role.Journal] describes.
func (e *evidence) readLine(t testing.TB, words []string) {
	number := func(s string) int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		ok(t, err)
		return n
	}
	switch words[0] {
	case "call":
		f := e.of(words[1], number(words[2]))
		f.calls++
		f.lastBegan = max(f.lastBegan, number(words[4]))
		f.wrongKey = f.wrongKey || words[3] != words[1]+":"+words[2]
	case "end":
		queue, order, _ := strings.Cut(words[1], ":")
		f := e.of(queue, number(order))
		if words[2] != "dead_letter" && f.doneAt == 0 {
			f.doneAt = e.offset
		}
		if !f.ended {
			f.ended = true
			e.ended++
		}
	case "crash":
		e.of(words[1], number(words[2])).crashes++
		e.crashes++
	case "repair":
		e.repairs++
	case "starved":
		e.strikes.add(int(number(words[1])), time.Unix(0, number(words[2])), time.Unix(0, number(words[3])))
	case "begin":
		f := e.of("payouts", number(words[1]))
		f.holders = append(f.holders, span{int(number(words[2])), number(words[3]), math.MaxInt64})
	case "finish":
		f := e.of("payouts", number(words[1]))
		i := slices.Index(f.holders, span{int(number(words[2])), number(words[3]), math.MaxInt64})
		f.holders[i].to = number(words[4])
		// A delivery that ended the key without its handler has only seen the claim of another.
		if words[6] == "false" && (words[5] == "duplicate" || words[5] == "dead_letter") {
			f.holders = slices.Delete(f.holders, i, i+1)
		}
	default:
		t.Fatalf("the journal has an unknown line: %q", words)
	}
}

func (e *evidence) readTables(t testing.TB, db *sqlx.DB) {
	var effects []struct {
		Queue string
		Order int64 `db:"order_id"`
	}
	ok(t, db.SelectContext(t.Context(), &effects, `SELECT queue, order_id FROM effects`))
	for _, row := range effects {
		e.of(row.Queue, row.Order).rows++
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

// allEnded reports whether a delivery has ended for each order below sent, and for each email that one has sent.
func (e *evidence) allEnded(sent int64) bool {
	for ; e.endedBelow < sent; e.endedBelow++ {
		order := e.endedBelow
		f := e.of(chaos.QueueOf(order), order)
		if !f.ended || f.doneAt > 0 && chaos.SendsEmail(order) && !e.of("emails", order).ended {
			return false
		}
	}
	return true
}
