//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/combine"
)

const (
	// maxQueuedBytes bounds the statements of all queued transactions, as their handlers have given up their workers,
	// which would otherwise bound that memory. A transaction that does not fit is sent by itself.
	maxQueuedBytes = 1 << 20
	// maxQueryWait is how long a query waits for the queued transactions. Its handler must not time out because
	// another's commit hangs.
	maxQueryWait = time.Second
)

// A commitQueue sends the transactions that commit at about the same time to their database as one batch.
type commitQueue struct {
	database database
	caller   combine.Caller[*combinedTx, struct{}]

	mu     sync.Mutex
	queued map[*combinedTx]bool // those whose result is not known yet
}

// A combinedTx is a transaction that may share a batch with others. See [sqldb.CombiningConn] for its fields.
type combinedTx struct {
	rank       string
	onQueued   func()
	statements []statement
	done       chan struct{} // is closed when it has left the queue
}

func newCommitQueue(d database) *commitQueue {
	q := &commitQueue{database: d, queued: map[*combinedTx]bool{}}
	q.caller.Call = q.send
	q.caller.WaitUntilIdle = waitUntilIdle
	return q
}

func (q *commitQueue) hasRoomFor(statements []statement) bool {
	total := sizeOf(statements)
	for _, tx := range q.list() {
		total += sizeOf(tx.statements)
	}
	return total <= maxQueuedBytes
}

func sizeOf(statements []statement) (bytes int) {
	for _, s := range statements {
		bytes += s.size
	}
	return bytes
}

// commit returns the result of tx. It takes no context, as only the timeouts of its calls may end it: after a batch
// that has run out of time, tx must still get a call of its own.
func (q *commitQueue) commit(tx *combinedTx) error {
	q.add(tx)
	defer q.remove(tx)
	tx.onQueued()
	_, err := q.caller.Do(context.Background(), tx)
	return err
}

// send commits transactions in one batch.
func (q *commitQueue) send(ctx context.Context, txs []*combinedTx) ([]struct{}, error) {
	byRank := func(a, b *combinedTx) int { return cmp.Compare(a.rank, b.rank) }
	var statements []statement
	for _, tx := range slices.SortedStableFunc(slices.Values(txs), byRank) {
		statements = append(statements, tx.statements...)
	}
	_, err := q.database.run(ctx, statements, false)
	return make([]struct{}, len(txs)), err
}

// waitForQueued waits for the transactions that are queued now, so that a query sees the writes of each handler that
// has returned before it.
func (q *commitQueue) waitForQueued(ctx context.Context) {
	queued := q.list()
	if len(queued) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxQueryWait)
	defer cancel()
	for _, tx := range queued {
		select {
		case <-tx.done:
		case <-ctx.Done():
			return
		}
	}
}

func (q *commitQueue) add(tx *combinedTx) {
	q.mu.Lock()
	defer q.mu.Unlock()
	tx.done = make(chan struct{})
	q.queued[tx] = true
}

func (q *commitQueue) remove(tx *combinedTx) {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(tx.done)
	delete(q.queued, tx)
}

func (q *commitQueue) list() []*combinedTx {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.queued))
}
