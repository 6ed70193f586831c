package waits

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Guard implements claims.Guard for one step of a sweep.
type Guard struct {
	table *Table
	queueInScope
	keep int64

	// The sweep's query fills in these.
	now, firstSent int64
	waiting        int // counts to just above fewWaiting
	hasRecords     int // 1 if the queue has a row in qgen_waits or has ever been paused
}

// Guard returns the guard for one step of the sweep of a queue.
func (t *Table) Guard(scope, queue string, keep time.Duration) *Guard {
	return &Guard{table: t, queueInScope: queueInScope{scope: scope, queue: queue}, keep: sqldb.Millis(keep)}
}

// No index has the age of a message, so finding the oldest reads all that wait. If they are more than fewWaiting, the
// result is used for scanInterval. An old result is safe: what has been sent since then is younger.
const (
	fewWaiting   = 1000
	scanInterval = time.Minute
)

type largeScan struct {
	firstSent int64
	at        time.Time
}

// Columns implements claims.Guard.
func (g *Guard) Columns() (columns string, args, dest []any) {
	columns, dest = `{now}`, []any{&g.now}

	if scan, ok := g.table.largeScans.Load(g.queueInScope); ok && time.Since(scan.(largeScan).at) < scanInterval {
		g.firstSent = scan.(largeScan).firstSent
	} else {
		inLanes := `(lane IN (?, ?) OR ` + startsWith(queue.OutboxPrefix) + ` OR ` + startsWith(queue.OrderPrefix) + `)`
		own, inbox := g.table.messages.Lane(driver.Route{}, g.queue), queue.InboxLane(g.scope, g.queue)
		columns += `,
			COALESCE((SELECT MIN(m.sent_at) FROM qgen_messages m WHERE m.queue = ? AND ` + inLanes + `), {now}),
			(SELECT COUNT(*) FROM (SELECT 1 AS n FROM qgen_messages WHERE ` + inLanes +
			` LIMIT ` + strconv.Itoa(fewWaiting+1) + `) AS waiting)`
		args = append(args, g.queue, own, inbox, own, inbox)
		dest = append(dest, &g.firstSent, &g.waiting)
	}

	if g.table.exists {
		columns += `, CASE WHEN EXISTS (SELECT 1 FROM qgen_waits w WHERE w.queue = ?)
			OR EXISTS (SELECT 1 FROM qgen_pauses p WHERE p.scope = ? AND p.queue = ? AND p.started_at > 0)
			THEN 1 ELSE 0 END`
		args = append(args, g.queue, g.scope, g.queue)
		dest = append(dest, &g.hasRecords)
	}
	return columns, args, dest
}

// startsWith returns the condition for the lanes with a prefix. That ends in a colon, after which a semicolon sorts.
func startsWith(prefix string) string {
	return `(lane >= '` + prefix + `' AND lane < '` + strings.TrimSuffix(prefix, ":") + `;')`
}

// minArrivalTime is the least time that the messages of a recorded wait are given to arrive, in milliseconds.
const minArrivalTime = 60_000

// Cutoff implements claims.Guard. It runs no statement for a queue that has never been paused, and has no delayed
// message on its way.
func (g *Guard) Cutoff(ctx context.Context) (int64, error) {
	earliest := min(g.firstSent, g.now)
	if g.waiting > fewWaiting {
		g.table.largeScans.Store(g.queueInScope, largeScan{firstSent: earliest, at: time.Now()})
	}
	if g.hasRecords == 0 {
		return earliest - g.keep, nil
	}

	paused, isPaused, err := g.updatePauses(ctx)
	if err != nil || isPaused {
		return 0, err
	}
	first, err := g.firstOnItsWay(ctx, g.arrivedBy(paused))
	if err != nil {
		return 0, err
	}
	return countBack(min(earliest, first), g.keep, paused), nil
}

// arrivedBy returns the time before which a wait must have ended for its messages to have arrived.
func (g *Guard) arrivedBy(paused []span) int64 {
	return countBack(g.now, max(g.keep, minArrivalTime), paused)
}

// ofQueue is the condition for the rows that concern a queue (?) in a scope (?).
const ofQueue = `queue = ? AND (scope = ? OR cause = '` + causeDelay + `')`

// firstOnItsWay returns the start of the earliest recorded wait whose messages may not have arrived, or else the
// present time. It deletes the rows whose messages have arrived.
func (g *Guard) firstOnItsWay(ctx context.Context, arrivedBy int64) (int64, error) {
	const query = `SELECT COALESCE(MIN(CASE WHEN ended_at >= ? THEN started_at END), {now}),
		COUNT(CASE WHEN ended_at < ? THEN 1 END) FROM qgen_waits WHERE ` + ofQueue
	var first, outdated int64
	err := g.table.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(query, []any{arrivedBy, arrivedBy, g.queue, g.scope}, &first, &outdated)
		return err
	})
	if err != nil || outdated == 0 {
		return first, err
	}
	const remove = `DELETE FROM qgen_waits WHERE ` + ofQueue + ` AND ended_at < ?`
	return first, g.table.exec(ctx, sqldb.Normal, remove, g.queue, g.scope, arrivedBy)
}
