package sqldb

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNormalWritesPauseAfterABurstAndUrgentOnesDoNot(t *testing.T) {
	for priority, want := range map[Priority]time.Duration{Normal: burstPause, Urgent: 0} {
		synctest.Test(t, func(t *testing.T) {
			lock := newWriteLock()
			if err := lock.acquire(t.Context(), Normal); err != nil {
				t.Fatal(err)
			}
			time.Sleep(2 * maxBurst)
			lock.release()

			start := time.Now()
			if err := lock.acquire(t.Context(), priority); err != nil {
				t.Fatal(err)
			}
			if waited := time.Since(start); waited != want {
				t.Errorf("a write of priority %d waited for %v, want %v", priority, waited, want)
			}
		})
	}
}
