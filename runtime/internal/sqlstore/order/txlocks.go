package order

import (
	"sync"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// txLocks makes the goroutines that share a transaction send one at a time. The zero value is ready to use.
//
// A counter's row lock does not keep them apart, so two could read the same number and leave a gap. And a
// connection can run no statement while another goroutine reads the rows of a query.
type txLocks struct {
	mu   sync.Mutex
	byTx map[sqldb.Conn]*txLock
}

type txLock struct {
	mu    sync.Mutex
	users int // the goroutines that hold mu or wait for it; guarded by txLocks.mu
}

// lock waits until no other goroutine sends in tx.
func (all *txLocks) lock(tx sqldb.Conn) (unlock func()) {
	all.mu.Lock()
	if all.byTx == nil {
		all.byTx = map[sqldb.Conn]*txLock{}
	}
	l := all.byTx[tx]
	if l == nil {
		l = new(txLock)
		all.byTx[tx] = l
	}
	l.users++
	all.mu.Unlock()

	l.mu.Lock()
	return func() {
		l.mu.Unlock()
		all.mu.Lock()
		defer all.mu.Unlock()
		l.users--
		if l.users == 0 {
			delete(all.byTx, tx)
		}
	}
}
