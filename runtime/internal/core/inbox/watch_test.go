package inbox

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A slowInbox counts its repairs, each of which takes the same time.
type slowInbox struct {
	driver.Inbox
	takes   time.Duration
	repairs int
}

func (in *slowInbox) Repair(context.Context) error {
	in.repairs++
	time.Sleep(in.takes)
	return nil
}

func (in *slowInbox) NewGaps(context.Context, time.Duration) ([]driver.Gap, error) { return nil, nil }

func TestSlowRepairsTakeATenthOfTheTime(t *testing.T) {
	for takes, want := range map[time.Duration]int{time.Millisecond: 50, time.Second: 10} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 101*time.Second)
			defer cancel()
			in := &slowInbox{takes: takes}
			(&Keeper{Inbox: in, Lease: time.Minute}).watch(ctx)
			if in.repairs != want {
				t.Errorf("made %d repairs of %v in 100 seconds, want %d", in.repairs, takes, want)
			}
		})
	}
}
