package drivertest_test

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// An adapter needs one test function, which opens an empty pair for each test of the suite. Here SQLite is both the
// broker and the store. To test a new broker, set Broker to it, and keep the rest.
func ExampleRun() {
	// In the adapter's test file, declare this as func TestConformance(t *testing.T).
	testConformance := func(t *testing.T) {
		drivertest.Run(t, func(t *testing.T) drivertest.Pair {
			db, err := sqlite.Open(t.Context(), ":memory:")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = db.Close() })

			return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
		})
	}
	_ = testConformance
}
