package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A meter is the database, with a count of what the runtime tells it. Only the example needs one.
type meter struct {
	*sqlite.DB
	out   io.Writer
	empty func()

	rows                  struct{ Claims, Charges, Letters int } // before the scene
	acks, retries, alerts int
	notes                 []string
}

// untilEmpty consumes until the queue is empty, and prints what that changed.
func (m *meter) untilEmpty(ctx context.Context, consume func(context.Context) error) error {
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	m.empty, m.acks, m.retries, m.alerts, m.notes = stop, 0, 0, 0, nil
	before := m.rows
	err := errors.Join(consume(consuming), m.Pool().GetContext(ctx, &m.rows, `SELECT
		(SELECT COUNT(*) FROM qgen_processed_messages) AS claims,
		(SELECT COUNT(*) FROM charges) AS charges,
		(SELECT COUNT(*) FROM qgen_dead_letters) AS letters`))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(m.out, "%s  claim rows: %d  charges: %d  acks: %d  retries: %d  dead letters: %d  alerts: %d\n",
		strings.Join(m.notes, ""), m.rows.Claims-before.Claims, m.rows.Charges-before.Charges,
		m.acks, m.retries, m.rows.Letters-before.Letters, m.alerts)
	return err
}

func (m *meter) alert(_ context.Context, d runtime.DeadLetter) error {
	m.alerts++
	_, err := fmt.Fprintf(m.out, "  alert (%s): %s\n", d.Reason, d.LastError)
	return err
}

func (m *meter) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	sub, err := m.DB.Subscribe(ctx, c)
	return metered{sub, m}, err
}

type metered struct {
	driver.Subscription
	meter *meter
}

func (s metered) Settle(ctx context.Context, settlements []driver.Settlement) error {
	if err := s.Subscription.Settle(ctx, settlements); err != nil {
		return err
	}
	m := s.meter
	for _, each := range settlements {
		switch each.Action {
		case driver.Ack:
			m.acks++
		case driver.Retry:
			m.retries++
			m.notes = append(m.notes, fmt.Sprintf("  attempt %d: %s; retry in %v\n", each.Message.Attempt, each.Error, each.Delay))
		}
	}
	var left int
	if err := m.Pool().GetContext(ctx, &left, `SELECT COUNT(*) FROM qgen_messages`); err == nil && left == 0 {
		m.empty()
	}
	return nil
}
