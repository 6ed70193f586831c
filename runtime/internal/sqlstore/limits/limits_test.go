package limits_test

import (
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/limits"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

func TestASlotIsFreeAgainAfterItsReleaseOrItsLease(t *testing.T) {
	db := sqlitetest.New(t)
	tables := limits.New(db.DB)
	slot := func(token string, lease time.Duration) driver.Slot {
		return driver.Slot{Queue: "q", Of: 2, Token: token, Lease: lease}
	}
	take := func(token string) bool {
		taken, err := tables.TakeSlot(t.Context(), slot(token, time.Minute))
		ok(t, err)
		return taken
	}
	keep := func(token string, lease time.Duration) bool {
		kept, err := tables.KeepSlot(t.Context(), slot(token, lease))
		ok(t, err)
		return kept
	}

	equal(t, []bool{take("a"), take("b"), take("c")}, []bool{true, true, false})
	equal(t, keep("a", 0), true)
	equal(t, take("c"), true)

	equal(t, keep("c", time.Hour), true)
	db.Advance(time.Minute) // Only the lease of b ends.
	equal(t, []bool{take("d"), take("e")}, []bool{true, false})
	equal(t, keep("b", time.Minute), false)
}

func TestATurnIsTakenOnlyShortlyBeforeItsTime(t *testing.T) {
	db := sqlitetest.New(t)
	tables := limits.New(db.DB)
	take := func() bool {
		_, taken, err := tables.TakeTurn(t.Context(), "", "q", time.Minute)
		ok(t, err)
		return taken
	}

	equal(t, take(), false) // The first call only creates the queue's row.
	equal(t, []bool{take(), take()}, []bool{true, false})
	db.Advance(59 * time.Second)
	equal(t, take(), false)
	db.Advance(900 * time.Millisecond)
	equal(t, []bool{take(), take()}, []bool{true, false})
}
