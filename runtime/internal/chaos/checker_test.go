//go:build unix

package chaos_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// The checker reads the table of effects, the provider's journal and the dead letters' bodies. It
// never looks at a claim.

type item struct {
	queue string
	order int64
}

type facts struct {
	rows, letters, calls int
	wrongKey             bool
	doneAt               int64 // the journal's size once a delivery had said that the key is done
	lastBegan            int64 // its size at the start of the last delivery that called the provider
	ended                bool
}

type evidence struct {
	items   map[item]*facts
	ended   int // items of which a delivery has ended in an ack
	repairs int
	journal *bufio.Reader
	partial string
	offset  int64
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
	number := func(s string) int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		ok(t, err)
		return n
	}
	for {
		text, err := e.journal.ReadString('\n')
		if e.partial, e.offset = e.partial+text, e.offset+int64(len(text)); err != nil {
			return
		}
		words := strings.Fields(e.partial)
		if e.partial = ""; len(words) == 0 || words[len(words)-1] != "." {
			continue
		}
		if words[0] == "repair" {
			e.repairs++
			continue
		}
		if words[0] == "call" {
			f := e.of(words[1], number(words[2]))
			f.calls, f.lastBegan = f.calls+1, max(f.lastBegan, number(words[4]))
			f.wrongKey = f.wrongKey || words[3] != words[1]+":"+words[2]
			continue
		}
		queue, order, _ := strings.Cut(words[1], ":")
		f := e.of(queue, number(order))
		if words[2] != "dead_letter" && f.doneAt == 0 {
			f.doneAt = e.offset
		}
		if !f.ended {
			f.ended, e.ended = true, e.ended+1
		}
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
		Queue string
		Body  []byte
	}
	ok(t, db.SelectContext(t.Context(), &letters, `SELECT queue, body FROM qgen_dead_letters`))
	for _, row := range letters {
		var body struct{ ID int64 }
		ok(t, json.Unmarshal(row.Body, &body))
		e.of(row.Queue, body.ID).letters++
	}
}

// allEnded reports whether a delivery has ended for each order below sent, and for each email that one has sent.
func (e *evidence) allEnded(sent int64) bool {
	for order := range sent {
		if f := e.of(chaos.QueueOf(order), order); !f.ended || f.doneAt > 0 && chaos.SendsEmail(order) && !e.of("emails", order).ended {
			return false
		}
	}
	return true
}

type verdict struct {
	keys          int
	lost, doubled []string
	// What the promises allow, and what shows that the faults have struck:
	repeats int // keys whose provider was called again after an unknown outcome
	inDoubt int // keys under hold that a fault has made a dead letter
	unlucky int // other keys that a fault has made one
}

// judge holds the promises for the orders below confirmed, and for what their handlers have sent.
func (e *evidence) judge(confirmed int64) (v verdict) {
	judged := map[item]bool{}
	for order := range confirmed {
		it := item{chaos.QueueOf(order), order}
		f := e.of(it.queue, order)
		judged[it] = true
		if v.add(it, f); chaos.SendsEmail(order) && f.rows > 0 {
			judged[item{"emails", order}] = true
			v.add(item{"emails", order}, e.of("emails", order))
		}
	}
	for it, f := range e.items {
		if !judged[it] { // such as the email of a transaction that was rolled back
			v.doubled = append(v.doubled, fmt.Sprintf("%v was never sent: %+v", it, *f))
		}
	}
	return v
}

func (v *verdict) add(it item, f *facts) {
	v.keys++
	external := it.queue == "emails" || it.queue == "payouts"
	doomed := chaos.Doomed(it.order) && it.queue != "emails"
	broken := func(list *[]string, how string) { *list = append(*list, fmt.Sprintf("%v %s: %+v", it, how, *f)) }
	switch {
	case f.rows > 1:
		broken(&v.doubled, "was committed twice")
	case f.rows > 0 && doomed:
		broken(&v.doubled, "was committed, though its handler failed")
	case f.rows == 0 && f.letters == 0:
		broken(&v.lost, "has neither an effect nor a dead letter")
	case external && f.rows > 0 && f.calls == 0:
		broken(&v.lost, "is recorded, and the provider was never called")
	case it.queue == "payouts" && f.calls > 1:
		broken(&v.doubled, "was repeated without a person")
	case f.wrongKey:
		broken(&v.doubled, "was called with another key")
	case f.calls > 0 && f.doneAt > 0 && f.lastBegan >= f.doneAt:
		broken(&v.doubled, "was repeated when its outcome was known")
	case f.calls > 1:
		v.repeats++
	case f.letters > 0 && !doomed && it.queue == "payouts":
		v.inDoubt++
	case f.letters > 0 && !doomed:
		v.unlucky++
	}
}

func TestTheCheckerKnowsEachBrokenPromise(t *testing.T) {
	for want, tc := range map[string]struct {
		item
		rows    int
		journal string
	}{
		"committed twice":              {item{"charges", 2}, 2, ""},
		"its handler failed":           {item{"charges", 0}, 1, ""},
		"neither an effect":            {item{"grouped", 3}, 0, ""},
		"never called":                 {item{"emails", 4}, 1, ""},
		"without a person":             {item{"payouts", 9}, 1, "call payouts 9 payouts:9 0\ncall payouts 9 payouts:9 0\n"},
		"another key":                  {item{"emails", 4}, 1, "call emails 4 emails:4 0\ncall emails 4 fresh 0\n"},
		"its outcome was known":        {item{"emails", 4}, 1, "call emails 4 emails:4 0\nend emails:4 done\ncall emails 4 emails:4 47\n"},
		"lost:[] doubled:[] repeats:1": {item{"emails", 4}, 1, "call emails 4 emails:4 0\nend emails:4 done\ncall emails 4 emails:4 46\n"},
	} {
		e := newEvidence(strings.NewReader(strings.ReplaceAll(tc.journal, "\n", " .\n") + "call emails 4 em\n"))
		e.readJournal(t)
		e.of(tc.queue, tc.order).rows = tc.rows
		var v verdict
		if v.add(tc.item, e.of(tc.queue, tc.order)); !strings.Contains(fmt.Sprintf("%+v", v), want) {
			t.Errorf("got %+v, want %q", v, want)
		}
	}
}
