package cloudflare_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func settlementsOf(msgs []*driver.Message, action driver.Action, delay time.Duration) []driver.Settlement {
	var settlements []driver.Settlement
	for _, m := range msgs {
		settlements = append(settlements, driver.Settlement{Message: m, Action: action, Delay: delay})
	}
	return settlements
}

// refusing answers with 403 to each request for whose path refuse returns true, and passes the others to api.
func refusing(api *fake.API, refuse func(path string) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refuse(r.URL.Path) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		api.ServeHTTP(w, r)
	})
}

func TestASendWithoutDelayKeepsTheQueuesOwn(t *testing.T) {
	api := withQueue()
	api.Configure("q", day, time.Minute)
	b := open(t, api)
	ok(t, b.Send(t.Context(), queue, []driver.Outgoing{{}}))
	ok(t, b.Send(t.Context(), queue, []driver.Outgoing{{}, {Delay: time.Millisecond}}))
	storetest.Equal(t, api.Delays("q"), []time.Duration{time.Minute, time.Minute, time.Second})
}

func TestAHandBackSpendsNoAttempt(t *testing.T) {
	const body = `{"id": 9007199254740993}`
	api := withQueue()
	ok(t, open(t, api).Send(t.Context(), queue, []driver.Outgoing{{Body: []byte(body)}}))
	// A copy must not wait for the queue's own delay again, nor have its key rounded by the content type json.
	api.Configure("q", day, time.Minute)
	b := open(t, api, cloudflare.WithJSONBodies())
	sub, msgs := fetch(t, b, consumer)
	for _, delay := range []time.Duration{0, time.Hour, 0, time.Second, time.Hour, time.Hour, time.Hour} {
		ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, delay)))
		storetest.Equal(t, api.Delays("q"), []time.Duration{delay})
		api.Skip(delay)
		_, msgs = fetch(t, b, consumer)
		storetest.Equal(t, []any{string(msgs[0].Body), msgs[0].Attempt}, []any{body, 1})
	}
	ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, day)))
	storetest.Equal(t, api.Delays("q"), []time.Duration{12 * time.Hour}) // After a day it would have expired.
}

func TestAHandBackThatCannotBeSentAgainIsRetried(t *testing.T) {
	api := withQueue()
	var sendsLeft atomic.Int32
	sendsLeft.Store(100)
	b := open(t, refusing(api, func(path string) bool {
		isSend := strings.HasSuffix(path, "/messages") || strings.HasSuffix(path, "/batch")
		return isSend && sendsLeft.Add(-1) < 0
	}))
	large := driver.Outgoing{Body: []byte(strings.Repeat("x", 100_000))}
	api.SendBytes("q", []byte("\xff"))
	ok(t, b.Send(t.Context(), queue, []driver.Outgoing{large, large, large}))
	// attempts fetches all messages, hands them back, and returns the attempt at which each came.
	attempts := func(c driver.Consumer) (got []int) {
		sub, msgs := fetch(t, b, c)
		for _, m := range msgs {
			got = append(got, m.Attempt)
		}
		ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, time.Minute)))
		storetest.Equal(t, api.Delays("q"), []time.Duration{time.Minute, time.Minute, time.Minute, time.Minute})
		api.Skip(time.Minute)
		return got
	}
	sendsLeft.Store(1) // One request takes two of the large bodies.
	attempts(consumer)
	sendsLeft.Store(100)
	byID := consumer
	byID.Queue.KeyedByID = true
	storetest.Equal(t, attempts(byID), []int{2, 2, 1, 1})
	storetest.Equal(t, attempts(byID), []int{3, 3, 2, 2})
}

func TestARepeatedSettlementSendsOneCopy(t *testing.T) {
	api := withQueue()
	var down atomic.Bool
	b := open(t, refusing(api, func(path string) bool { return down.Load() && strings.HasSuffix(path, "/ack") }))
	ok(t, b.Send(t.Context(), queue, make([]driver.Outgoing, 1)))
	sub, msgs := fetch(t, b, consumer)
	down.Store(true)
	for range 3 {
		wantError(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, 0)), "403")
	}
	down.Store(false)
	ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, 0)))
	storetest.Equal(t, api.Backlog("q"), 1)

	sub, msgs = fetch(t, b, consumer)
	ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.Ack, 0)))
	ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.HandBack, 0)))
	storetest.Equal(t, api.Backlog("q"), 0)
}

func TestARetryFromTheDeadLetterQueue(t *testing.T) {
	type delays = []time.Duration
	const (
		asked = 30 * time.Second // the delay of the retry
		pause = 4 * day / 100    // the dead letter queue's retention, spread over its retries
	)
	for name, c := range map[string]struct {
		retries, deliveries int
		age                 time.Duration
		byID                bool
		dead, main          delays
	}{
		"waits as asked":                        {retries: 100, dead: delays{asked}},
		"is sent again before its retries end":  {retries: 3, deliveries: 2, main: delays{asked}},
		"is sent again before it expires":       {retries: 100, age: 95 * time.Hour, main: delays{asked}},
		"is sent again at its fourth delivery":  {retries: 100, deliveries: 3, main: delays{asked}},
		"slows down if it cannot be sent again": {retries: 100, deliveries: 10, byID: true, dead: delays{pause}},
	} {
		t.Run(name, func(t *testing.T) {
			api := withDeadLetterQueue()
			api.AddQueue("q-dlq", c.retries, "")
			api.SendDead("q-dlq", "last copy", c.deliveries)
			api.Skip(c.age)
			described := newConsumer(4*day, asked).Describe(runtime.Config{})
			described.Queue.KeyedByID = c.byID
			sub, msgs := fetch(t, open(t, api), described)
			ok(t, sub.Settle(t.Context(), settlementsOf(msgs, driver.Retry, asked)))
			storetest.Equal(t, []delays{api.Delays("q-dlq"), api.Delays("q")}, []delays{c.dead, c.main})
		})
	}
}
