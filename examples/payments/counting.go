package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// This file counts what happens, for the example's output. A real program needs none of it.

// rowCounts holds the number of rows in the tables that the example reports on.
type rowCounts struct {
	Claims      int `db:"claims"`
	Charges     int `db:"charges"`
	DeadLetters int `db:"dead_letters"`
}

func countRows(ctx context.Context, db *sqlite.DB) (rowCounts, error) {
	var counts rowCounts
	err := db.Pool().GetContext(ctx, &counts, `SELECT
		(SELECT COUNT(*) FROM qgen_processed_messages) AS claims,
		(SELECT COUNT(*) FROM charges) AS charges,
		(SELECT COUNT(*) FROM qgen_dead_letters) AS dead_letters`)
	return counts, err
}

// A countingDB wraps the database, and counts the acks, retries and alerts of one run of the consumer.
// It embeds the database so that it is still a complete broker and store.
type countingDB struct {
	*sqlite.DB
	out     io.Writer
	onEmpty func() // is called when no message is left

	acks    int
	alerts  int
	retries []string // a line of output for each
}

// report prints the counts, and by how many rows each table has grown.
func (c *countingDB) report(before, after rowCounts) error {
	_, err := fmt.Fprintf(c.out,
		"%s  claim rows: %d  charges: %d  acks: %d  retries: %d  dead letters: %d  alerts: %d\n",
		strings.Join(c.retries, ""), after.Claims-before.Claims, after.Charges-before.Charges,
		c.acks, len(c.retries), after.DeadLetters-before.DeadLetters, c.alerts)
	return err
}

// alert is the Config.OnDeadLetter hook.
func (c *countingDB) alert(_ context.Context, d runtime.DeadLetter) error {
	c.alerts++
	_, err := fmt.Fprintf(c.out, "  alert (%s): %s\n", d.Reason, d.LastError)
	return err
}

func (c *countingDB) Subscribe(ctx context.Context, consumer driver.Consumer) (driver.Subscription, error) {
	sub, err := c.DB.Subscribe(ctx, consumer)
	return countingSubscription{Subscription: sub, db: c}, err
}

// A countingSubscription wraps a subscription, and counts its settlements in db.
type countingSubscription struct {
	driver.Subscription
	db *countingDB
}

func (s countingSubscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	if err := s.Subscription.Settle(ctx, settlements); err != nil {
		return err
	}

	for _, each := range settlements {
		switch each.Action {
		case driver.Ack:
			s.db.acks++
		case driver.Retry:
			line := fmt.Sprintf("  attempt %d: %s; retry in %v\n", each.Message.Attempt, each.Error, each.Delay)
			s.db.retries = append(s.db.retries, line)
		}
	}

	var left int
	if err := s.db.Pool().GetContext(ctx, &left, `SELECT COUNT(*) FROM qgen_messages`); err == nil && left == 0 {
		s.db.onEmpty()
	}
	return nil
}
