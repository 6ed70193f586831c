package drivertest_test

import (
	"context"
	"errors"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

var grouperFaults = contract{
	"A Grouper is a [Store] that can complete many keys in one transaction.": {
		{"refuses every group", "group_commit/a commit's reply", "no handler ran within", func(a *adapter) {
			a.completeGroup = func(_ ctx, bids []driver.Bid, _ driver.Route, _ groupWork) ([]driver.Member, error) {
				return make([]driver.Member, len(bids)), errors.ErrUnsupported
			}
		}},
	},
	"CompleteGroup is like [Claims.Complete] for several bids at once.": {
		{"loses the fingerprints", "grouper/failures are undone", "the fingerprint of a member",
			editGroup(func(g *group) { g.bids = edited(g.bids, func(b *driver.Bid) { b.Fingerprint = "" }) })},
		{"ignores the route", "grouper/failures are undone", "no message came",
			editGroup(func(g *group) { g.route = driver.Route{} })},
		{"takes the key NULL for no key", "grouper/keys and ids", "the state of NULL",
			withTrigger(`BEFORE INSERT ON qgen_processed_messages WHEN NEW.idempotency_key = 'NULL'
				BEGIN SELECT RAISE(IGNORE); END`)},
	},
	"CompleteGroup calls work with the index of each bid that wins.": {
		{"takes over a running key", "grouper/failures are undone", "the state that a loser saw", func(a *adapter) {
			editGroup(func(*group) { _, _ = a.exec("DELETE FROM qgen_processed_messages WHERE state = 'running'") })(a)
		}},
	},
	"It must make one call at a time.": {
		{"calls work concurrently", "grouper/members work", "two bids at once", func(a *adapter) {
			a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
				_, err := a.db.Complete(c, bids[0], r, func(tx driver.Tx) error {
					var calls sync.WaitGroup
					for i := range bids {
						calls.Go(func() { _ = w(i, tx) })
					}
					calls.Wait()
					return nil
				})
				return edited(make([]driver.Member, len(bids)), func(m *driver.Member) { m.Won = true }), err
			}
		}},
	},
	"If work fails for a bid, the store must undo that call's writes": {
		{"keeps the writes of work that failed", "grouper/failures are undone", "the effects", func(a *adapter) {
			a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
				return a.groupThatCommitsFailures(c, group{bids, r, w}, true)
			}
		}},
	},
	"leave its key unclaimed": {
		{"keeps the claim of work that failed", "grouper/failures are undone", `the key of order "0"`,
			func(a *adapter) {
				a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
					return a.groupThatCommitsFailures(c, group{bids, r, w}, false)
				}
			}},
	},
	"and still commit the other bids": {
		{"fails a group with one member", "grouper/failures are undone", errBroken.Error(),
			editMembers(func(members []driver.Member) ([]driver.Member, error) {
				if members[0].Err != nil {
					return members, errBroken
				}
				return members, nil
			})},
	},
	"The store may leave bids untried to keep its transaction short. Once ctx has ended, it must try no further bid.": {
		{"goes on after the context has ended", "grouper/what is left untried", "the members when the context ends",
			func(a *adapter) {
				a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
					return a.db.CompleteGroup(context.WithoutCancel(c), bids, r, w)
				}
			}},
		{"never tries a bid", "grouper/members work", "are never tried", func(a *adapter) {
			a.completeGroup = func(_ ctx, bids []driver.Bid, _ driver.Route, _ groupWork) ([]driver.Member, error) {
				return make([]driver.Member, len(bids)), nil
			}
		}},
	},
	"The zero value means that the bid was left untried.": {
		{"keeps the claim of an untried bid", "grouper/what is left untried", "the state of an untried key",
			withTrigger("BEFORE DELETE ON qgen_processed_messages BEGIN SELECT RAISE(IGNORE); END")},
	},
	"CompleteGroup must return one [Member] for each bid, even with an error.": {
		{"returns no members with an error", "grouper/what is left untried", "the number of members", func(a *adapter) {
			a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
				if c.Err() != nil {
					return nil, c.Err()
				}
				return a.db.CompleteGroup(c, bids, r, w)
			}
		}},
	},
	"Won is true if the bid won and its work was committed.": {
		{"reports a loser as a winner", "grouper/failures are undone", "the member for order 3",
			editMember(func(m *driver.Member) { m.Won = m.Won || m.Lost })},
	},
	"Err is the error from work. It must be nil if the group as a whole caused the failure, as in a deadlock.": {
		{"loses the error from work", "grouper/failures are undone", "the member for order 0",
			editMember(func(m *driver.Member) { m.Err = errors.Join(m.Err) })},
		{"blames a deadlock on a member", "grouper/a deadlock is", "a member was blamed", func(a *adapter) {
			a.pair.Store = struct {
				driver.Store
				driver.Grouper
			}{a, a} // hides SingleWriter, so that the test is not skipped
			editGroup(func(g *group) {
				g.work = func(int, driver.Tx) error { return errors.New("deadlock detected") }
			})(a)
		}},
	},
	"Claim is the claim that the bid lost to": {
		{"reports the wrong claim", "grouper/failures are undone", "the state that a loser saw",
			editMember(func(m *driver.Member) {
				if m.Lost {
					m.Claim.State = driver.Done
				}
			})},
	},
	"the store stopped it at a statement that needs a transaction of its own, such as SAVEPOINT": {
		{"lets a member set a savepoint", "grouper/a statement that could", "the members after SAVEPOINT",
			editGroup(func(g *group) {
				inner := g.work
				g.work = func(i int, tx driver.Tx) error {
					broken := newBrokenTx(tx)
					broken.accept("SAVEPOINT sp")
					return inner(i, broken)
				}
			})},
	},
	"The store must then leave the remaining bids untried.": {
		{"goes on after an unfit member", "grouper/a statement that could", "the members after SAVEPOINT",
			func(a *adapter) {
				a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
					var all []driver.Member
					for i := range bids {
						workOnOne := func(_ int, tx driver.Tx) error { return w(i, tx) }
						one, err := a.db.CompleteGroup(c, bids[i:i+1], r, workOnOne)
						if err != nil {
							return nil, err
						}
						all = append(all, one...)
					}
					return all, nil
				}
			}},
	},
}

// A group holds the arguments of CompleteGroup.
type group struct {
	bids  []driver.Bid
	route driver.Route
	work  groupWork
}

func editGroup(edit func(*group)) func(*adapter) {
	return func(a *adapter) {
		a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
			g := group{bids, r, w}
			edit(&g)
			return a.db.CompleteGroup(c, g.bids, g.route, g.work)
		}
	}
}

func editMembers(edit func([]driver.Member) ([]driver.Member, error)) func(*adapter) {
	return func(a *adapter) {
		a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
			members, err := a.db.CompleteGroup(c, bids, r, w)
			if err != nil {
				return members, err
			}
			return edit(members)
		}
	}
}

func editMember(edit func(*driver.Member)) func(*adapter) {
	return editMembers(func(members []driver.Member) ([]driver.Member, error) { return edited(members, edit), nil })
}

// groupThatCommitsFailures reports the errors of work, but commits its writes anyway. If unclaim is set, it deletes
// the claims of the bids that failed.
func (a *adapter) groupThatCommitsFailures(c ctx, g group, unclaim bool) ([]driver.Member, error) {
	errs := map[int]error{}
	members, err := a.db.CompleteGroup(c, g.bids, g.route, func(i int, tx driver.Tx) error {
		if err := g.work(i, tx); err != nil {
			errs[i] = err
		}
		return nil
	})
	for i, workErr := range errs {
		members[i] = driver.Member{Err: workErr}
		if unclaim {
			_, _ = a.exec("DELETE FROM qgen_processed_messages WHERE idempotency_key = ?", g.bids[i].Key)
		}
	}
	return members, err
}
