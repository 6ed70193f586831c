package sqldb_test

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

var errRefused = errors.New("too many connections")

// A fakeServer hands out connections that can only be pinged.
type fakeServer struct {
	sqldriver.Connector
	full atomic.Bool  // whether it refuses new connections
	cuts atomic.Int32 // how often its open connections have been broken
}

type fakeConn struct {
	sqldriver.Conn
	server *fakeServer
	cuts   int32 // those of the server when it was opened
}

func (s *fakeServer) Connect(context.Context) (sqldriver.Conn, error) {
	if s.full.Load() {
		return nil, errRefused
	}
	return fakeConn{server: s, cuts: s.cuts.Load()}, nil
}

func (c fakeConn) Close() error { return nil }

func (c fakeConn) Ping(context.Context) error {
	if c.cuts != c.server.cuts.Load() {
		return sqldriver.ErrBadConn
	}
	return nil
}

// attach returns a DB on the server that has its lease connection.
func (s *fakeServer) attach(t *testing.T) *sqldb.DB {
	cause := func(err error) sqldb.Cause {
		if errors.Is(err, errRefused) {
			return sqldb.TooManyConnections
		}
		return sqldb.Unknown
	}
	pool := sql.OpenDB(s)
	t.Cleanup(func() { ok(t, pool.Close()) })
	db := sqldb.Server{}.Open(pool, sqldb.Dialect{Errors: sqldb.Errors{Cause: cause}})
	db.Leases().Attach()
	t.Cleanup(db.Leases().Detach)
	ok(t, db.Leases().Ready(t.Context()))
	return db
}

// refuseOnce makes db meet one refused connection, after which urgent writes wait for the lease connection.
func refuseOnce(t *testing.T, db *sqldb.DB) {
	refusal := errRefused
	ok(t, db.Read(t.Context(), func(sqldb.Runner) (err error) {
		err, refusal = refusal, nil
		return err
	}))
}

// taking returns a write that takes the given time.
func taking(d time.Duration) func(sqldb.Runner) error {
	return func(sqldb.Runner) error {
		time.Sleep(d)
		return nil
	}
}

func TestARenewalSoonAfterARefusalIsNotHeldUpByUrgentWrites(t *testing.T) {
	for name, each := range map[string]time.Duration{"slow": 50 * time.Millisecond, "stuck": time.Minute} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db := new(fakeServer).attach(t)
				refuseOnce(t, db)
				var writes sync.WaitGroup
				defer writes.Wait()
				for range 20 {
					writes.Go(func() { ok(t, db.Write(t.Context(), sqldb.Urgent, taking(each))) })
				}
				synctest.Wait()

				began := time.Now()
				ok(t, db.Write(t.Context(), sqldb.Renewal, taking(0)))
				equal(t, time.Since(began), 100*time.Millisecond)
			})
		})
	}
}

func TestReadyNoticesThatTheLeaseConnectionIsLost(t *testing.T) {
	for name, inUse := range map[string]bool{"idle": false, "in use": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := new(fakeServer)
				db := server.attach(t)
				server.full.Store(true)
				server.cuts.Add(1)
				time.Sleep(100 * time.Millisecond)

				var write sync.WaitGroup
				defer write.Wait()
				if inUse {
					failsSoon := func(sqldb.Runner) error {
						time.Sleep(time.Millisecond)
						return sqldriver.ErrBadConn
					}
					write.Go(func() { _ = db.Write(t.Context(), sqldb.Urgent, failsSoon) })
					synctest.Wait()
				}
				equal(t, db.Leases().Ready(t.Context()), errRefused)
			})
		})
	}
}

func TestReadyDoesNotWaitForAStuckWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := new(fakeServer).attach(t)
		var write sync.WaitGroup
		defer write.Wait()
		write.Go(func() { ok(t, db.Write(t.Context(), sqldb.Urgent, taking(time.Minute))) })
		time.Sleep(time.Second)

		began := time.Now()
		ok(t, db.Leases().Ready(t.Context()))
		equal(t, time.Since(began), time.Duration(0))
	})
}
