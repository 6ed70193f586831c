package sqlite

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func TestASendEndsTheQuietOfADatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "test.db")
		db, err := Open(t.Context(), path)
		storetest.OK(t, err)
		defer func() { _ = db.Close() }()
		watch, missing := &fileWatch{path: path}, &fileWatch{path: path + "-missing"}

		for range 2 {
			storetest.OK(t, db.Send(t.Context(), driver.Queue{Name: "q"}, []driver.Outgoing{{}}))
			var got []bool
			for range 3 {
				got = append(got, watch.isQuiet())
				storetest.Equal(t, missing.isQuiet(), false)
				time.Sleep(quietAfter / 2)
			}
			storetest.Equal(t, got, []bool{false, false, true})
		}
	})
}
