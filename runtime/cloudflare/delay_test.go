package cloudflare_test

import (
	"errors"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

func TestADelayMustLeaveTimeWithinTheRetention(t *testing.T) {
	api := withQueue()
	api.Configure("q", day, 0) // the Free plan, under a spec with the default of four days
	b := open(t, api)
	db, err := sqlite.Open(t.Context(), ":memory:")
	ok(t, err)
	defer func() { ok(t, db.Close()) }()
	cfg := runtime.Config{Broker: b, Store: db}
	send := func(s runtime.Sender, delay time.Duration) error {
		q := &wire.Queue{Name: "q", Retention: 4 * day, MaxMessageSize: 100}
		return runtime.SendRaw(t.Context(), s, q, []byte("{}"), []runtime.SendOption{runtime.Delay(delay)})
	}

	ok(t, errors.Join(send(cfg, 12*time.Hour), send(cfg, 13*time.Hour), send(cfg, 300*day), send(b, 23*time.Hour)))
	storetest.Equal(t, api.Delays("q"), []time.Duration{12 * time.Hour, 23 * time.Hour})
	err = send(b, day)
	storetest.WantError(t, err, "the queue deletes a message after 24h")
	storetest.Equal(t, errors.Is(err, driver.ErrRejected), true)

	db.Pool().MustExec("UPDATE qgen_messages SET due_at = 0")
	ok(t, runtime.Maintain(t.Context(), cfg))
	storetest.Equal(t, api.Delays("q"), []time.Duration{12 * time.Hour, 23 * time.Hour, 0, 0})

	api.Configure("q", 4*day, 0)
	ok(t, send(b, day))
}
