package cloudflare_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cron"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/wire"
)

func TestAMissedTickComesThroughTheQueue(t *testing.T) {
	type tick struct{ At time.Time }
	message := &wire.Message[tick]{
		Name:   "Tick",
		Key:    []wire.Path{{"at"}},
		Fields: func(m *tick, c *wire.Codec) { wire.Required(c, "at", &m.At, wire.Timestamp()) },
	}
	handled := make(chan time.Time, 10)
	handle := func(_ context.Context, _ runtime.Tx, msg tick, _ runtime.Delivery) error {
		handled <- msg.At
		return nil
	}
	settings := runtime.Settings{
		MaxBatchSize: 10, Timeout: time.Minute, Schedule: cron.Schedule{Cron: "@yearly", Field: "at"},
	}
	q := &wire.Queue{Name: "q", Retention: time.Hour, MaxMessageSize: 1000}
	c := runtime.NewConsumer(q, settings, runtime.Transactional(message, handle))

	// The service was last up in 2020.
	db, lastUp := store(t), time.Date(2020, time.June, 1, 0, 0, 0, 0, time.UTC)
	cursor := driver.ScheduleCursor{Position: lastUp, NextTick: lastUp.AddDate(0, 7, 0)}
	_, err := db.MoveScheduleCursor(t.Context(), driver.Route{}, queue, time.Time{}, cursor, nil)
	ok(t, err)

	cfg := runtime.Config{Broker: open(t, withDeadLetterQueue()), Store: db, Logger: slog.New(slog.DiscardHandler)}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		if err := runtime.Run(ctx, cfg, c); err != nil {
			t.Error(err)
			close(handled)
		}
	})

	storetest.Eventually(t, "a tick", func() bool { return len(handled) > 0 || t.Failed() })
	if at := <-handled; at.YearDay() != 1 || time.Since(at) > 367*day {
		t.Errorf("the tick is %v", at)
	}
}
