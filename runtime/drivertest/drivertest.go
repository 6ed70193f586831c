// Package drivertest holds a broker and a store to the contracts of package driver, and to the
// delivery protocol that the runtime builds on them. Every pair that qgen ships passes it.
//
//	func TestConformance(t *testing.T) {
//		drivertest.Run(t, func(t *testing.T) drivertest.Pair {
//			db := openEmptyDatabase(t)
//			return drivertest.Pair{Broker: openEmptyBroker(t), Store: db, SQL: db.Pool()}
//		})
//	}
package drivertest

import (
	"maps"
	"slices"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Pair is what is under test. To test only a broker, pair it with a store from package sqlite.
type Pair struct {
	Broker driver.Broker
	Store  driver.Store
	SQL    *sqlx.DB // the store's database, in which the suite creates a table called effects

	TextOnly bool // whether the broker refuses a body that is not UTF-8
}

// Run runs the suite. It calls open for each of its tests, several of which run at once, and needs
// a pair that holds nothing and shares nothing with the others.
func Run(t *testing.T, open func(*testing.T) Pair) {
	t.Helper()
	tests := map[string]func(*rig){}
	for group, cases := range map[string]map[string]func(*rig){
		"broker": brokerTests, "store": storeTests, "keys": keyTests, "arrival": arrivalTests, "outcome": outcomeTests,
		"external": externalTests, "faults": faultTests, "shutdown": shutdownTests, "limits": limitTests, "sends": sendTests,
	} {
		for name, test := range cases {
			tests[group+"/"+name] = test
		}
	}
	for name, test := range bothEffects {
		for _, effect := range []string{"transactional", "external"} {
			tests[effect+"/"+name] = func(r *rig) {
				r.external = effect == "external"
				test(r)
			}
		}
	}
	for name, test := range groupTests {
		tests["group_commit/"+name] = func(r *rig) {
			if _, ok := r.Store.(driver.Grouper); !ok {
				r.notApplicable("the store is not a driver.Grouper")
			}
			r.settings.GroupCommit, r.settings.MaxBatchSize = true, 100
			test(r)
		}
	}
	for name, test := range grouperTests {
		tests["grouper/"+name] = func(r *rig) {
			if store, ok := r.Store.(driver.Grouper); ok {
				test(r, store)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests[name](newRig(t, open(t)))
		})
	}
}
