package cloudflare_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qgen-go/qgen/runtime/cloudflare"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func wantKind(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{driver.ErrUnavailable, driver.ErrRejected, driver.ErrMisconfigured} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Errorf("got %v, and want it marked only as %q", err, want)
			return
		}
	}
}

func TestErrorsOfTheAPIAreMarked(t *testing.T) {
	unavailable := driver.ErrUnavailable
	rejected := driver.ErrRejected
	misconfigured := driver.ErrMisconfigured
	for _, c := range []struct {
		status, code int
		send, pull   error
	}{
		{200, 0, unavailable, unavailable}, // This reply does not come from the API.
		{400, 10201, unavailable, unavailable},
		{408, 0, unavailable, unavailable},
		{429, 10250, unavailable, unavailable},
		{429, 10253, unavailable, unavailable},
		{500, 15000, unavailable, unavailable},
		{400, 10204, rejected, misconfigured},
		{400, 10207, rejected, misconfigured},
		{413, 0, rejected, misconfigured},
		{400, 7003, misconfigured, misconfigured},
		{401, 0, misconfigured, misconfigured},
		{403, 10106, misconfigured, misconfigured},
		{404, 10104, misconfigured, misconfigured},
		{429, 10252, misconfigured, misconfigured},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.code), func(t *testing.T) {
			t.Parallel()
			api := withQueue()
			b := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					api.ServeHTTP(w, r)
					return
				}
				w.WriteHeader(c.status)
				_, _ = fmt.Fprintf(w, `{"errors": [{"code": %d, "message": "you sent %s"}]}`, c.code, fake.Token)
			}))
			wantKind(t, b.Send(t.Context(), queue, make([]driver.Outgoing, 1)), c.send)
			sub, err := b.Subscribe(t.Context(), consumer)
			ok(t, err)
			_, err = sub.Fetch(t.Context(), 1)
			wantKind(t, err, c.pull)
		})
	}
}

func TestOtherErrorsAreMarked(t *testing.T) {
	server := httptest.NewServer(withQueue())
	defer server.Close()
	b, err := cloudflare.Open(t.Context(), fake.Account, fake.Token, cloudflare.WithEndpoint(server.URL, nil))
	ok(t, err)
	one := make([]driver.Outgoing, 1)
	wantKind(t, b.Send(t.Context(), driver.Queue{Name: "nope"}, one), driver.ErrMisconfigured)
	server.Close()
	wantKind(t, b.Send(t.Context(), driver.Queue{Name: "q", KeyedByID: true}, one), driver.ErrUnavailable)
	_, err = cloudflare.Open(t.Context(), "", "", cloudflare.WithEndpoint(server.URL, nil))
	wantKind(t, err, driver.ErrMisconfigured)
}

func TestCheckAgreesWithSend(t *testing.T) {
	api := withQueue()
	var requests atomic.Int32
	b := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		api.ServeHTTP(w, r)
	}))
	checker, isChecker := any(b).(driver.Checker)
	storetest.Equal(t, isChecker, true)
	largest := driver.Outgoing{Body: []byte(strings.Repeat("x", 127_900))}
	ok(t, checker.Check(queue, []driver.Outgoing{largest}))
	ok(t, b.Send(t.Context(), queue, []driver.Outgoing{largest}))

	requests.Store(0)
	for _, bad := range []string{strings.Repeat("x", 127_901), "\xff"} {
		batch := []driver.Outgoing{largest, largest, {Body: []byte(bad)}}
		wantKind(t, checker.Check(queue, batch), driver.ErrRejected)
		wantKind(t, b.Send(t.Context(), queue, batch), driver.ErrRejected)
	}
	storetest.Equal(t, requests.Load(), int32(0))
}

func TestBrokerID(t *testing.T) {
	id := func(opts ...cloudflare.Option) string {
		b, isIdentified := any(open(t, fake.New(), opts...)).(driver.Identified)
		storetest.Equal(t, isIdentified, true)
		return b.BrokerID()
	}
	staging := cloudflare.WithQueueNames(func(name string) string { return name + "-staging" })
	// Outbox rows hold a hash of these, so they must never change.
	storetest.Equal(t, id(), "cloudflare acc0unt qgen")
	storetest.Equal(t, id(staging), "cloudflare acc0unt qgen-staging")
}
