package mysql_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/mysql"
)

func TestRenewalsInOneMillisecondSucceed(t *testing.T) {
	ctx, dsn := t.Context(), testserver.MySQL(t)
	separator := "?"
	if strings.Contains(dsn, "?") {
		separator = "&"
	}
	db, err := mysql.Open(ctx, dsn+separator+"timestamp=1800000000") // This stops the clock of each session.
	storetest.OK(t, err)
	t.Cleanup(func() { storetest.OK(t, db.Close()) })

	bid := driver.Bid{Key: "k", Queue: "q", Token: "t", Lease: time.Minute}
	slot := driver.Slot{Queue: "q", Of: 1, Token: "t", Lease: time.Minute}
	_, err = db.Acquire(ctx, bid)
	storetest.OK(t, err)
	_, err = db.TakeSlot(ctx, slot)
	storetest.OK(t, err)

	for range 3 {
		hasClaim, err := db.Renew(ctx, bid)
		storetest.OK(t, err)
		hasSlot, err := db.KeepSlot(ctx, slot)
		storetest.OK(t, err)
		if !hasClaim || !hasSlot {
			t.Fatalf("renewed the claim: %v; the slot: %v", hasClaim, hasSlot)
		}
	}
}
