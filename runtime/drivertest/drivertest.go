// Package drivertest holds a broker and a store to the contracts of package driver, and to the
// delivery protocol that the runtime builds on them. Every pair that qgen ships passes it.
//
//	func TestConformance(t *testing.T) {
//		drivertest.Run(t, func(t *testing.T) drivertest.Pair {
//			db := openEmptyDatabase(t)
//			return drivertest.Pair{Broker: openEmptyBroker(t), Store: db, SQL: db.Pool()}
//		})
//	}
//
// A test that does not apply to a pair, as for an optional interface that it lacks, is skipped with
// a message that starts with "not applicable: ".
//
// # What the suite cannot check
//
// The suite sees one process's view of a healthy pair. An adapter's own tests must cover the rest:
//
//   - That what Send, Settle and a commit have confirmed survives a crash of the server.
//   - That a broker keeps a message for Queue.Retention, and for longer than Consumer.RetryWindow.
//   - That Subscribe and Attach fail where a consumer cannot work, and Ready where a lease could not
//     be renewed.
//   - That an outage is marked ErrUnavailable and a wrong setting ErrMisconfigured, and that a commit
//     whose outcome is unknown is not reported as ErrRolledBack.
//   - That a store measures time on its own clock, which in a test is the process's too.
//   - That Close leaves no goroutine or connection behind.
//   - That Sweep does a small amount of work at a time.
//   - What concerns a redrive, for which package driver has no method: that Bury keeps its Origin, and
//     that Sweep spares a key that was redriven.
//   - That BrokerID holds no secret, is the same after a restart and differs between destinations, and
//     that neither it nor Check makes a request.
//
// An Observer is not part of a pair, and has no tests here.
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
	tests := allTests()
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests[name](newRig(t, open(t)))
		})
	}
}

// allTests returns the suite's tests by name.
func allTests() map[string]func(*rig) {
	tests := map[string]func(*rig){}
	for group, cases := range map[string]map[string]func(*rig){
		// These call an adapter directly.
		"broker":       brokerTests,
		"subscription": subscriptionTests,
		"claims":       claimTests,
		"tx":           txTests,
		"dead_letters": deadLetterTests,
		"slots":        slotTests,
		"attempt_log":  attemptLogTests,
		"attacher":     attacherTests,
		"relay":        relayTests,

		// These run the protocol on it.
		"keys":     keyTests,
		"arrival":  arrivalTests,
		"outcome":  outcomeTests,
		"external": externalTests,
		"faults":   faultTests,
		"shutdown": shutdownTests,
		"limits":   limitTests,
		"sends":    sendTests,
	} {
		for name, test := range cases {
			tests[group+"/"+name] = test
		}
	}
	for name, test := range outboxTests {
		tests["outbox/"+name] = func(r *rig) {
			r.outbox = true
			test(r)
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
			optional[driver.Grouper](r, "the store", r.Store)
			r.settings.GroupCommit, r.settings.MaxBatchSize = true, 100
			test(r)
		}
	}
	for name, test := range grouperTests {
		tests["grouper/"+name] = func(r *rig) { test(r, optional[driver.Grouper](r, "the store", r.Store)) }
	}
	return tests
}
