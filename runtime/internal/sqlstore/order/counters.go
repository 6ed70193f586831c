package order

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A counter numbers the messages of one order key that this store sends to one queue by one route.
type counter struct {
	added int64    // how many messages this send has for it
	last  position // the number that was given out last; set only once the counter has been read
}

// counters are the counters of one batch, by the ids of their rows.
type counters struct {
	byID       map[string]*counter
	byOrderKey map[string]*counter
}

func (t *Tables) countersFor(route driver.Route, b driver.Batch) counters {
	// All scopes that relay to one broker share a counter, as they share the broker's queue. Where the broker
	// has no id, only the scope tells one from another.
	destination := t.messages.Lane(route, b.Queue.Name)
	if tag := queue.BrokerTagOf(route, b.Messages[0].Header); tag != "" {
		destination = "broker:" + tag
	}

	prefix := sqldb.Hash(destination, b.Queue.Name)[:16] + ":" // The ids are stored, so they must never change.

	all := counters{byID: map[string]*counter{}, byOrderKey: map[string]*counter{}}
	for _, m := range b.Messages {
		c := all.byOrderKey[m.OrderKey]
		if c == nil {
			c = &counter{last: position{orderKey: m.OrderKey}}
			all.byOrderKey[m.OrderKey] = c
			all.byID[prefix+shorten(m.OrderKey)] = c
		}
		c.added++
	}
	return all
}

// next returns the position of the next message of an order key. The counters must have been read.
func (all counters) next(orderKey string) position {
	c := all.byOrderKey[orderKey]
	c.last.number++
	return c.last
}

// count adds a batch to its counters, which locks them until tx ends. If read is set, it also reads them.
func (t *Tables) count(ctx context.Context, tx Tx, all counters, read bool) error {
	// Every sender locks in the order of the ids, so that two calls cannot deadlock.
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(all.byID)), maxRows) {
		var args []any
		for _, id := range ids {
			args = append(args, id, rand.Text(), all.byID[id].added)
		}
		upsert := `INSERT INTO {qualifier}qgen_order_counters (id, stream, last_number) VALUES ` +
			sqldb.Rows(`(?, ?, ?)`, len(ids)) + ` ` + t.db.Dialect().OrUpdate("id") +
			` last_number = qgen_order_counters.last_number + ` + fmt.Sprintf(t.dialect.NewValue, "last_number")

		var err error
		if read && t.dialect.HasReturning {
			err = t.readCounters(ctx, tx, all, upsert+` RETURNING id, stream, last_number`, args)
		} else {
			_, err = tx.Exec(ctx, t.messages.Qualify(upsert), args...)
		}
		if err == nil && read && !t.dialect.HasReturning {
			// The rows are locked already. A locking read does not start a snapshot, which a group would share.
			query := `SELECT id, stream, last_number FROM {qualifier}qgen_order_counters` + t.dialect.ByPrimaryKey +
				` WHERE id IN ` + sqldb.Placeholders(len(ids)) + t.dialect.ForUpdate
			err = t.readCounters(ctx, tx, all, query, sqldb.Args(ids))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readCounters runs a query for counters to which the batch has been added, and keeps their former values.
func (t *Tables) readCounters(ctx context.Context, tx Tx, all counters, query string, args []any) error {
	var id, stream string
	var lastNumber int64
	return tx.Each(ctx, t.messages.Qualify(query), args, []any{&id, &stream, &lastNumber}, func() {
		c := all.byID[id]
		c.last.stream = stream
		c.last.number = lastNumber - c.added
	})
}
