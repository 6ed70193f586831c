package drivertest

import (
	"context"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
)

// markTests check the contract of [driver.MarkKeeper].
var markTests = testGroup{
	"a lower version is stale, and an equal one is not": func(f *fixture) {
		f.wantCompleted(f.versionBid("first", "e", 5))
		f.wantStale(f.versionBid("lower", "e", 4))
		f.wantCompleted(f.versionBid("equal", "e", 5))
		f.wantCompleted(f.versionBid("higher", "e", 16))
		f.wantStale(f.versionBid("between", "e", 15))
		f.wantEffects("first", "equal", "higher")

		won, err := f.completeWithEffect(f.versionBid("first", "e", 5))
		f.assert(!won && err == nil, "a duplicate must lose without an error, and got %v, %v", won, err)
	},

	"each scope, queue and entity has its own": func(f *fixture) {
		f.wantCompleted(f.versionBid("first", "e", 9))
		for i, change := range []func(*driver.Bid){
			func(b *driver.Bid) { b.Scope = "other" },
			func(b *driver.Bid) { b.Queue = "other" },
			func(b *driver.Bid) { b.Entity = "E" },
			func(b *driver.Bid) { b.Entity = `e'"\` },
		} {
			b := f.versionBid(fmt.Sprint("similar-", i), "e", 1)
			change(&b)
			f.wantCompleted(b)
		}
	},

	"a mark rolls back with its work, and outlasts a sweep": func(f *fixture) {
		f.wantCompleted(f.versionBid("first", "e", 2))
		_, err := f.store.Complete(f.ctx, f.versionBid("fails", "e", 9), driver.Route{},
			func(driver.Tx) error { return errInjected })
		f.assert(errors.Is(err, errInjected), "Complete did not return the error of its work: %v", err)
		f.wantCompleted(f.versionBid("after-a-failure", "e", 3))

		f.waitUntil("the claim is swept", func() bool {
			must(f.store.Sweep(f.ctx, "", f.queue.Name, 1))(f)
			return f.lookup("first").State == driver.Unclaimed
		})
		f.wantStale(f.versionBid("first", "e", 2))
	},

	"an older version never commits after a newer one": func(f *fixture) {
		// The first round makes the entity's first mark, which has no row to lock.
		for _, version := range []int{1, 3} {
			f.raceVersions(version, func(b driver.Bid, work func(driver.Tx) error) (bool, error) {
				return f.store.Complete(f.ctx, b, driver.Route{}, work)
			})
		}
	},

	"an older version in a group never commits after a newer one": func(f *fixture) {
		store := f.grouper()
		for _, version := range []int{1, 3} {
			f.raceVersions(version, func(b driver.Bid, work func(driver.Tx) error) (bool, error) {
				members, err := store.CompleteGroup(f.ctx, []driver.Bid{b}, driver.Route{},
					func(_ int, tx driver.Tx) error { return work(tx) })
				return members[0].Won, err
			})
		}
	},

	"a group counts only the versions that it commits": marksInAGroup,
}

func marksInAGroup(f *fixture) {
	store := f.grouper()
	f.wantCompleted(f.versionBid("before", "a", 5))
	bids := []driver.Bid{
		f.versionBid("a4", "a", 4), f.versionBid("a5", "a", 5),
		f.versionBid("b7", "b", 7), f.versionBid("b6", "b", 6), f.versionBid("b8", "b", 8),
		f.versionBid("c9", "c", 9), f.versionBid("c1", "c", 1),
		f.versionBid("d9", "d", 9),
	}
	results := map[string]driver.Member{}
	for len(bids) > 0 {
		members := must(store.CompleteGroup(f.ctx, bids, driver.Route{}, func(i int, tx driver.Tx) error {
			order := bids[i].MessageID
			if order == "c9" || order == "d9" {
				return errors.Join(insertEffect(f.ctx, tx, order), errInjected)
			}
			return insertEffect(f.ctx, tx, order)
		}))(f)

		var untried []driver.Bid
		for i, m := range members {
			results[bids[i].MessageID] = m
			if m == (driver.Member{}) {
				untried = append(untried, bids[i])
			}
		}
		f.assert(len(untried) < len(bids), "%d bids are never tried", len(bids))
		bids = untried
	}

	for _, order := range []string{"a4", "b6"} {
		f.equal("the member of the stale bid "+order, results[order], driver.Member{Stale: true})
		f.wantState(order, driver.Unclaimed)
	}
	f.wantEffects("before", "a5", "b7", "b8", "c1")
	f.wantStale(f.versionBid("b7-later", "b", 7))
	f.wantCompleted(f.versionBid("c2", "c", 2))
	f.wantCompleted(f.versionBid("d1", "d", 1))
}

// raceVersions completes the next version of an entity while the work of the given one is under way, in a call of
// completeOlder. Each replaces the table of effects with its own label, and that of the newer must be left.
func (f *fixture) raceVersions(version int, completeOlder func(driver.Bid, func(driver.Tx) error) (bool, error)) {
	olderBid := f.versionBid(fmt.Sprint("older-", version), "e", version)
	newerBid := f.versionBid(fmt.Sprint("newer-", version), "e", version+1)
	replaceEffects := func(tx driver.Tx, label string) error {
		_, err := tx.ExecContext(f.ctx, "DELETE FROM effects")
		return errors.Join(err, insertEffect(f.ctx, tx, label))
	}

	working, signalWorking := context.WithCancel(context.Background())
	resumed, resume := context.WithCancel(f.ctx)
	defer resume()
	older := inBackground("the older version", func() (bool, error) {
		return completeOlder(olderBid, func(tx driver.Tx) error {
			signalWorking()
			<-resumed.Done()
			return replaceEffects(tx, olderBid.MessageID)
		})
	})
	await(f, "the work of the older version", working.Done())

	newer := inBackground("the newer version", func() (bool, error) {
		return f.store.Complete(f.ctx, newerBid, driver.Route{}, func(tx driver.Tx) error {
			return replaceEffects(tx, newerBid.MessageID)
		})
	})
	newer.endsWithin(headStart) // A store may make it wait, or else find the older one stale at its commit.
	resume()

	if _, err := older.result(f); !errors.Is(err, driver.ErrStale) {
		f.noError(err)
	}
	f.equal("the result of Complete for the newer version", must(newer.result(f))(f), true)
	f.wantEffects(newerBid.MessageID)
}

// needMarks skips the test if the store keeps no marks.
func needMarks(f *fixture) {
	if err := optional[driver.MarkKeeper](f, "the store", f.store).CheckMarks(); err != nil {
		f.notApplicable("the store cannot keep marks: " + err.Error())
	}
}

// versionBid returns a bid for the key of an order, with a version of an entity. Its MessageID is the order.
func (f *fixture) versionBid(order, entity string, version int) driver.Bid {
	b := f.bid(order, "t")
	b.MessageID = order
	b.Entity = entity
	b.Version = fmt.Sprintf("%024x", version)
	return b
}

// completeWithEffect completes a bid from versionBid, with work that adds its order to the table "effects".
func (f *fixture) completeWithEffect(b driver.Bid) (bool, error) {
	work := func(tx driver.Tx) error { return insertEffect(f.ctx, tx, b.MessageID) }
	return f.store.Complete(f.ctx, b, driver.Route{}, work)
}

// wantCompleted expects a bid from versionBid to win.
func (f *fixture) wantCompleted(b driver.Bid) {
	f.t.Helper()
	won, err := f.completeWithEffect(b)
	f.assert(won && err == nil, "the bid %q must win, and got %v, %v", b.MessageID, won, err)
}

// wantStale expects a bid from versionBid to be refused as stale, and to leave no claim.
func (f *fixture) wantStale(b driver.Bid) {
	f.t.Helper()
	won, err := f.completeWithEffect(b)
	f.assert(!won && errors.Is(err, driver.ErrStale), "the bid %q must be stale, and got %v, %v", b.MessageID, won, err)
	f.wantState(b.MessageID, driver.Unclaimed)
}
