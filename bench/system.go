package main

import (
	"context"

	"github.com/qgen-go/qgen/bench/payments"
)

// A system is a queue, together with the consumer that charges its payments.
type system interface {
	// send returns once the batch is stored.
	send(ctx context.Context, batch []payments.Payment) error
	// consume runs until ctx ends. It calls handled each time that it is about to write a charge.
	consume(ctx context.Context, handled func(payments.Payment)) error
	// pendingQuery returns a query that has a row until the ack of every message is stored in the database.
	pendingQuery() string
	close()
}

// A contender is a system with particular settings. Its open may be called more than once for one database.
type contender struct {
	name     string
	postgres bool // or else SQLite
	open     func(ctx context.Context, dsn string) (system, error)
}

// The contenders on PostgreSQL start with pg, and those on SQLite with lite.
var (
	pgDefault      = contender{"qgen", true, qgen{postgres: true}.open}
	pgGroup        = contender{"qgen, group_commit", true, qgen{postgres: true, group: true}.open}
	pgGroupFailing = contender{
		"qgen, group_commit, 5% failing", true, qgen{postgres: true, group: true, failing: true}.open,
	}
	pgRiver          = contender{"River", true, openRiver}
	pgWatermill      = contender{"watermill-sql", true, watermillSQL{size: batchSize}.open}
	pgWatermillBatch = contender{"watermill-sql, batched", true, watermillSQL{batched: true, size: batchSize}.open}
	pgWatermill1000  = contender{
		"watermill-sql, batches of 1,000", true, watermillSQL{batched: true, size: 1000}.open,
	}
	pgNoQueue = contender{"no queue", true, noQueue{postgres: true}.open}

	liteDefault      = contender{"qgen", false, qgen{}.open}
	liteGroup        = contender{"qgen, group_commit", false, qgen{group: true}.open}
	liteGroupFailing = contender{"qgen, group_commit, 5% failing", false, qgen{group: true, failing: true}.open}
	liteGoqite       = contender{"goqite", false, openGoqite}
	liteNoQueue      = contender{"no queue", false, noQueue{}.open}
)

// An orderedSet is a contender without order_by, the same with it, and the same again with one key blocked.
type orderedSet struct{ plain, ordered, blocked contender }

func newOrderedSet(plain contender, group bool) orderedSet {
	system := qgen{postgres: plain.postgres, group: group, ordered: true}
	set := orderedSet{plain: plain, ordered: contender{plain.name + ", order_by", plain.postgres, system.open}}
	system.blocked = true
	set.blocked = contender{plain.name + ", order_by, one key blocked", plain.postgres, system.open}
	return set
}

var orderedSets = []orderedSet{
	newOrderedSet(pgDefault, false),
	newOrderedSet(pgGroup, true),
	newOrderedSet(liteDefault, false),
	newOrderedSet(liteGroup, true),
}

func (c contender) String() string {
	if c.postgres {
		return "PostgreSQL: " + c.name
	}
	return "SQLite: " + c.name
}
