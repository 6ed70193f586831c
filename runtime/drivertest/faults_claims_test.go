package drivertest_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var claimFaults = contract{
	"must compare scopes and keys byte for byte": {
		{"ignores the case of a key", "claims/keys and scopes", `"aB" in ""`,
			editAcquire(func(b *driver.Bid) { b.Key = strings.ToLower(b.Key) })},
		{"ignores a space after a key", "claims/keys and scopes", `a bid for "k " in ""`,
			editAcquire(func(b *driver.Bid) { b.Key = strings.TrimSpace(b.Key) })},
		{"ignores a space after a scope in a lookup", "claims/keys and scopes", `the token of "x" in "k "`,
			func(a *adapter) {
				a.lookup = func(c ctx, scope, key string) (driver.Claim, error) {
					return a.db.Lookup(c, strings.TrimSpace(scope), key)
				}
			}},
	},
	"Lookup returns the claim on a key.": {
		{"loses the fingerprint", "claims/a lookup", "the fingerprint of an acquired claim",
			editClaim(func(c *driver.Claim) { c.Fingerprint = "" })},
		{"hides an expired claim", "claims/a lookup", "the state of an expired claim", editClaim(func(c *driver.Claim) {
			if c.Lease <= 0 {
				*c = driver.Claim{}
			}
		})},
	},
	"If there is none, the returned State is [Unclaimed].": {
		{"calls a new key running", "claims/a lookup", "the state of a new key",
			editClaim(func(c *driver.Claim) { c.State = max(c.State, driver.Running) })},
	},
	"Lease is the time that is left of the lease. It is zero or negative once the lease has expired.": {
		{"reports a lease in the wrong unit", "claims/a lookup", "is left of a lease of 1h",
			editClaim(func(c *driver.Claim) { c.Lease /= 1000 })},
		{"never reports that a lease has expired", "claims/a lookup", "until the lease has run out",
			editClaim(func(c *driver.Claim) { c.Lease = max(c.Lease, 1) })},
	},
	"Acquire reports whether the bid won. If it did, the key is now [Running] under b.Token.": {
		{"stores another token", "claims/a lookup", "the token of an acquired claim",
			editAcquire(func(b *driver.Bid) { b.Token = strings.ToUpper(b.Token) })},
		{"reports each bid as won", "claims/of 32 racers", "the winners of Acquire", func(a *adapter) {
			a.acquire = func(c ctx, b driver.Bid) (bool, error) {
				_, err := a.db.Acquire(c, b)
				return true, err
			}
		}},
	},
	"Unless Replaces is set, a bid wins only if the key is unclaimed.": {
		{"reads and then writes, in two steps", "claims/of 32 racers", "the winners of Acquire", func(a *adapter) {
			a.acquire = func(c ctx, b driver.Bid) (bool, error) {
				if claim, err := a.db.Lookup(c, b.Scope, b.Key); claim.State != driver.Unclaimed || err != nil {
					return false, err
				}
				time.Sleep(50 * time.Millisecond) // the round trip to a server
				b.Replaces = driver.AnyToken
				return a.db.Acquire(c, b)
			}
		}},
		{"lets any bid take an expired claim", "claims/a bid wins", `Acquire with the key expired and Replaces ""`,
			editBids(func(b *driver.Bid, held driver.Claim) { b.Replaces = cmp.Or(b.Replaces, held.Token) })},
	},
	"If it is a token, the bid wins only against an expired claim with that token.": {
		{"replaces a live claim", "claims/a bid wins", `the key live and Replaces "holder"`,
			editBids(func(b *driver.Bid, held driver.Claim) {
				if b.Replaces != "" && b.Replaces == held.Token {
					b.Replaces = driver.AnyToken
				}
			})},
		{"replaces a claim with another token", "claims/a bid wins", `the key expired and Replaces "other"`,
			editBids(func(b *driver.Bid, held driver.Claim) {
				if b.Replaces != "" && b.Replaces != driver.AnyToken {
					b.Replaces = cmp.Or(held.Token, b.Replaces)
				}
			})},
		{"replaces a claim that is gone", "claims/a bid wins", `the key unclaimed and Replaces "holder"`,
			editBids(func(b *driver.Bid, held driver.Claim) {
				if held.State == driver.Unclaimed {
					b.Replaces = ""
				}
			})},
	},
	"If it is [AnyToken], the bid wins unless the key is [Done].": {
		{"lets AnyToken lose to a live claim", "claims/a bid wins", `the key live and Replaces "*"`,
			editBids(func(b *driver.Bid, held driver.Claim) {
				if b.Replaces == driver.AnyToken {
					b.Replaces = held.Token
				}
			})},
		{"lets AnyToken take a done key", "claims/done is final", "Acquire for a done key", func(a *adapter) {
			editAcquire(func(b *driver.Bid) {
				if b.Replaces == driver.AnyToken {
					_, _ = a.exec("DELETE FROM qgen_processed_messages")
				}
			})(a)
		}},
	},
	"the lease now ends b.Lease from now": {
		{"does not renew", "claims/a lookup", "is left of a lease of 3h", func(a *adapter) {
			a.renew = func(c ctx, b driver.Bid) (bool, error) { return a.claimOf(b).Token == b.Token, nil }
		}},
		{"adds a renewal to what is left", "claims/a lookup", "is left of a lease of 3h",
			editRenew(func(b *driver.Bid, held driver.Claim) { b.Lease += held.Lease })},
	},
	"Renew reports whether b.Token still holds the claim.": {
		{"renews for any token", "claims/a stale token", "a stale renewal",
			editRenew(func(b *driver.Bid, held driver.Claim) { b.Token = held.Token })},
		{"does not renew an expired claim", "claims/a lookup", "that nobody has taken",
			editRenew(func(b *driver.Bid, held driver.Claim) {
				if held.Lease <= 0 {
					b.Token = "lost"
				}
			})},
	},
	"Release deletes the claim if it is [Running] under b.Token, and otherwise does nothing.": {
		{"releases for any token", "claims/a stale token", "the state after a stale release", func(a *adapter) {
			a.release = func(c ctx, b driver.Bid) error {
				b.Token = a.claimOf(b).Token
				return a.db.Release(c, b)
			}
		}},
		{"never releases", "claims/a stale token", "the state after a release", func(a *adapter) {
			a.release = func(ctx, driver.Bid) error { return nil }
		}},
		{"releases a done key", "claims/done is final", "the state after a release", func(a *adapter) {
			a.release = func(ctx, driver.Bid) error {
				_, err := a.exec("DELETE FROM qgen_processed_messages WHERE state = 'done'")
				return err
			}
		}},
	},
	"Complete reports whether the bid won. If it did, the key is now [Done].": {
		{"leaves the key running without work", "claims/a bid wins", "the state after Complete",
			func(a *adapter) {
				a.complete = func(c ctx, b driver.Bid, _ driver.Route, _ work) (bool, error) {
					return a.db.Acquire(c, b)
				}
			}},
		{"reports each completion as won", "claims/of 32 racers", "the winners of Complete",
			editCompletion(func(_ bool, err error) (bool, error) { return err == nil, err })},
	},
	"Complete must call work at most once": {
		{"calls work again after an error", "claims/work is called once", "the calls of work", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				if won, err := a.db.Complete(c, b, r, w); err == nil {
					return won, nil
				}
				return a.db.Complete(c, b, r, w)
			}
		}},
	},
	"its writes must commit together with the claim or not at all": {
		{"commits the claim first", "claims/work is called once", "the state after work that failed", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				if won, err := a.db.Complete(c, b, r, nil); !won || w == nil {
					return won, err
				}
				b.Key += "/effect"
				return a.db.Complete(c, b, r, w)
			}
		}},
		{"commits the writes of work that failed", "claims/work is called once", "the effects", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				if err := a.runApart(c, r, w); err != nil {
					return false, err
				}
				return a.db.Complete(c, b, r, nil)
			}
		}},
	},
	"It must not call work for a bid that it knows to have lost.": {
		{"calls work before it bids", "claims/done is final", "work was called", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				if w != nil {
					_ = a.runApart(c, r, w)
				}
				return a.db.Complete(c, b, r, nil)
			}
		}},
	},
	"Once it has called work, Complete must ignore the end of ctx.": {
		{"rolls back when the context has ended", "claims/work is called once", "when the context ends",
			func(a *adapter) {
				a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
					return a.db.Complete(c, b, r, func(tx driver.Tx) error { return cmp.Or(w(tx), c.Err()) })
				}
			}},
	},
	"An error from work must be returned unchanged": {
		{"wraps the error from work", "claims/work is called once", "the error of work that failed",
			editCompletion(func(won bool, err error) (bool, error) { return won, errors.Join(err) })},
	},
	"it is marked [ErrUnavailable] if an outage ended the transaction": {
		{"takes any error from work for an outage", "claims/work is called once", "the error of work that failed",
			editCompletion(func(won bool, err error) (bool, error) {
				return won, driver.Mark(err, driver.ErrUnavailable)
			})},
	},
	"ErrRolledBack says that the database ended a transaction, and that none of its writes were committed.": {
		{"reports a commit as rolled back", "tx/after a swallowed error", "the state after ErrRolledBack",
			editCompletion(func(bool, error) (bool, error) { return false, driver.ErrRolledBack })},
	},
	"NoWait allows [Claims.Complete] to lose at once if another transaction is working on the key.": {
		{"loses with NoWait to a transaction on any key", "claims/a bid waits", "NoWait for another key",
			whileAnotherIsOpen(func(b driver.Bid) bool { return b.NoWait }, false)},
		{"wins with NoWait against an open transaction", "claims/a bid waits", "NoWait for the key of the transaction",
			whileAnotherIsOpen(func(b driver.Bid) bool { return b.NoWait }, true)},
	},
	"Without NoWait, Complete must wait for the outcome of that transaction.": {
		{"loses at once without NoWait", "claims/a bid waits", "which then rolled back",
			whileAnotherIsOpen(func(driver.Bid) bool { return true }, false)},
	},
	"A SingleWriter is a [Store] in which an open transaction blocks every other write": {
		{"has one writer, and does not say so", "claims/an open transaction", "did not return", func(a *adapter) {
			a.pair.Store = struct{ driver.Store }{a}
		}},
		{"has two writers, and says that it has one", "claims/an open transaction", "wrote beside",
			func(a *adapter) { a.acquire = openDB(a.t).Acquire }},
	},
	"Sweep deletes a small number of a queue's claims that have been [Done] for longer than keep.": {
		{"never sweeps", "claims/a sweep", "until the old claims are swept", func(a *adapter) {
			a.sweep = func(ctx, string, string, time.Duration) (int, error) { return 0, nil }
		}},
		{"sweeps new claims", "claims/a sweep", "new claims swept", func(a *adapter) {
			a.sweep = func(c ctx, scope, queue string, _ time.Duration) (int, error) {
				return a.db.Sweep(c, scope, queue, -time.Second)
			}
		}},
		{"sweeps running claims", "claims/a sweep", "of a running key", sweepAlso("state = 'running'")},
		{"sweeps another queue", "claims/a sweep", "in another queue", sweepAlso("queue = 'other'")},
		{"sweeps another scope", "claims/a sweep", "in another scope", sweepAlso("scope = 'other'")},
	},
	"It returns how many it deleted.": {
		{"does not count what it sweeps", "claims/a sweep", "old claims swept", func(a *adapter) {
			a.sweep = func(c ctx, scope, queue string, keep time.Duration) (int, error) {
				n, err := a.db.Sweep(c, scope, queue, keep)
				return min(n, 1), err
			}
		}},
	},
	"It must keep the claim of a key whose dead letter is open": {
		{"sweeps a key with a dead letter", "claims/a sweep", "with a dead letter",
			sweepAlso("idempotency_key IN (SELECT idempotency_key FROM qgen_dead_letters)")},
	},
}

func (a *adapter) claimOf(b driver.Bid) driver.Claim {
	claim, err := a.db.Lookup(a.t.Context(), b.Scope, b.Key)
	if err != nil {
		a.t.Error(err)
	}
	return claim
}

// runApart runs work in a transaction that does not claim work's key, and that commits even if work fails.
func (a *adapter) runApart(c ctx, r driver.Route, w work) (workErr error) {
	b := driver.Bid{Key: fmt.Sprint("apart ", time.Now().UnixNano())}
	_, err := a.db.Complete(c, b, r, func(tx driver.Tx) error {
		workErr = w(tx)
		return nil
	})
	return cmp.Or(workErr, err)
}

func editClaim(edit func(*driver.Claim)) func(*adapter) {
	return func(a *adapter) {
		a.lookup = func(c ctx, scope, key string) (driver.Claim, error) {
			claim, err := a.db.Lookup(c, scope, key)
			edit(&claim)
			return claim, err
		}
	}
}

func editAcquire(edit func(*driver.Bid)) func(*adapter) {
	return editBids(func(b *driver.Bid, _ driver.Claim) { edit(b) })
}

// editBids changes each bid that is passed to Acquire. The function edit also gets the key's current claim.
func editBids(edit func(b *driver.Bid, held driver.Claim)) func(*adapter) {
	return func(a *adapter) {
		a.acquire = func(c ctx, b driver.Bid) (bool, error) {
			edit(&b, a.claimOf(b))
			return a.db.Acquire(c, b)
		}
	}
}

func editRenew(edit func(b *driver.Bid, held driver.Claim)) func(*adapter) {
	return func(a *adapter) {
		a.renew = func(c ctx, b driver.Bid) (bool, error) {
			edit(&b, a.claimOf(b))
			return a.db.Renew(c, b)
		}
	}
}

func editCompletion(edit func(won bool, err error) (bool, error)) func(*adapter) {
	return func(a *adapter) {
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			return edit(a.db.Complete(c, b, r, w))
		}
	}
}

// whileAnotherIsOpen makes Complete return won at once for the chosen bids, if another call is in progress.
func whileAnotherIsOpen(chosen func(driver.Bid) bool, won bool) func(*adapter) {
	return func(a *adapter) {
		var open atomic.Int32
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			defer open.Add(-1)
			if open.Add(1) > 1 && chosen(b) {
				return won, nil
			}
			return a.db.Complete(c, b, r, w)
		}
	}
}

func sweepAlso(condition string) func(*adapter) {
	return func(a *adapter) {
		a.sweep = func(c ctx, scope, queue string, keep time.Duration) (int, error) {
			_, _ = a.exec("DELETE FROM qgen_processed_messages WHERE " + condition)
			return a.db.Sweep(c, scope, queue, keep)
		}
	}
}
