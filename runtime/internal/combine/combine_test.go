package combine_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/combine"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var errNegative = errors.New("a negative number")

// A doubler is a caller whose result is twice its request. It fails for a negative one, and takes an hour for 0.
type doubler struct {
	combine.Caller[int, int]

	mu    sync.Mutex
	sizes []int // of its calls
}

func newDoubler() *doubler {
	d := &doubler{}
	d.WaitUntilIdle = func() { time.Sleep(time.Nanosecond) } // The clock of synctest moves only when all are blocked.
	d.Call = func(_ context.Context, requests []int) (results []int, _ error) {
		d.mu.Lock()
		d.sizes = append(d.sizes, len(requests))
		d.mu.Unlock()
		if slices.Contains(requests, 0) {
			time.Sleep(time.Hour)
		}
		for _, n := range requests {
			if n < 0 {
				return nil, errNegative
			}
			results = append(results, 2*n)
		}
		return results, nil
	}
	return d
}

// doAll makes the requests at once, and returns the result or the error of each.
func (d *doubler) doAll(ctx context.Context, requests ...int) []any {
	outcomes := make([]any, len(requests))
	var all sync.WaitGroup
	for i, n := range requests {
		all.Go(func() {
			result, err := d.Do(ctx, n)
			outcomes[i] = result
			if err != nil {
				outcomes[i] = err
			}
		})
	}
	all.Wait()
	return outcomes
}

func TestRequestsShareCallsUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		d.MaxRequests = 3
		storetest.Equal(t, d.doAll(t.Context(), 1, 2, 3, 4, 5), []any{2, 4, 6, 8, 10})
		storetest.Equal(t, d.sizes, []int{3, 2})
	})
}

func TestNoRequestGetsTheErrorOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		storetest.Equal(t, d.doAll(t.Context(), 1, -1, 2), []any{2, errNegative, 4})
		storetest.Equal(t, d.doAll(t.Context(), -1), []any{errNegative})
		storetest.Equal(t, d.sizes, []int{3, 1, 1, 1, 1})
	})
}

func TestRequestsGatherBehindACallButNotForLong(t *testing.T) {
	const maxWait = 50 * time.Millisecond // The docs promise this.
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		var others sync.WaitGroup
		others.Go(func() { d.doAll(t.Context(), 0) })
		time.Sleep(time.Second)

		others.Go(func() {
			time.Sleep(maxWait / 2)
			d.doAll(t.Context(), 2)
		})
		start := time.Now()
		storetest.Equal(t, d.doAll(t.Context(), 1), []any{2})
		storetest.Equal(t, time.Since(start).Round(time.Millisecond), maxWait)
		others.Wait()
		storetest.Equal(t, d.sizes, []int{1, 2})
	})
}

func TestARequestIsNotSentAfterItsContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		storetest.Equal(t, d.doAll(ended, 1), []any{context.Canceled})
		storetest.Equal(t, d.doAll(t.Context(), 2), []any{4})
		storetest.Equal(t, d.sizes, []int{1})
	})
}
