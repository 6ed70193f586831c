package cloudflare_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/cloudflare"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

// A slowLink passes requests to the API in memory, and pauses before each 10 KB of a reply.
type slowLink struct {
	api   *fake.API
	pause time.Duration
}

func (l *slowLink) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	l.api.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Body = io.NopCloser(slowBody{r.Context(), recorder.Body, l.pause})
	return response, nil
}

type slowBody struct {
	ctx   context.Context
	rest  io.Reader
	pause time.Duration
}

func (b slowBody) Read(p []byte) (int, error) {
	select {
	case <-time.After(b.pause):
		return b.rest.Read(p[:min(len(p), 10_000)])
	case <-b.ctx.Done():
		return 0, context.Cause(b.ctx)
	}
}

func TestASlowLinkCostsNoDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &slowLink{api: withQueue()}
		inMemory := cloudflare.WithEndpoint("http://127.0.0.1", &http.Client{Transport: link})
		b, err := cloudflare.Open(t.Context(), fake.Account, fake.Token, inMemory)
		ok(t, err)
		for range 10 {
			ok(t, b.Send(t.Context(), queue, []driver.Outgoing{{Body: []byte(strings.Repeat("x", 100_000))}}))
		}
		link.pause = time.Second
		sub, msgs := fetch(t, b, consumer)
		storetest.Equal(t, []int{len(msgs), msgs[0].Attempt}, []int{10, 1})

		link.pause = time.Hour
		_, err = sub.Fetch(t.Context(), 1)
		wantError(t, err, "sent nothing for 30s")
		wantKind(t, err, driver.ErrUnavailable)
	})
}
