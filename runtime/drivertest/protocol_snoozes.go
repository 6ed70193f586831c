package drivertest

import (
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// snoozeTests run runtime.Snooze through the runtime. A pair must either keep a snoozed message for free, or say that
// it cannot.
var snoozeTests = testGroup{
	"a snoozed message keeps its id and its attempts, and spends none": func(f *fixture) {
		f.settings.MaxRetries = 1
		f.send("1")

		// The handler fails once, snoozes at its last attempt, and then succeeds.
		const snoozes = 3
		var mu sync.Mutex
		var runs []string
		done := make(chan struct{})
		f.start(func(c call) error {
			mu.Lock()
			defer mu.Unlock()
			runs = append(runs, fmt.Sprint(c.delivery.ID, " ", c.delivery.Attempt))
			if err := f.writeEffect(c); err != nil {
				return err
			}
			switch {
			case len(runs) == 1:
				return errInjected
			case len(runs) <= 1+snoozes:
				return fmt.Errorf("wrapped: %w", runtime.Snooze(0))
			}
			close(done)
			return nil
		})

		select {
		case letter := <-f.deadLetters:
			keeper, isKeeper := f.store.(driver.SnoozeKeeper)
			f.assert(!isKeeper || keeper.CheckPauses() != nil, "a snoozed message became a dead letter: %+v", letter)
			f.wantContains("the error of a snooze without an inbox", letter.LastError, "no inbox")
			return
		case <-done:
		case <-time.After(f.maxWait):
			f.t.Fatalf("gave up after %v waiting for a snoozed message", f.maxWait)
		}

		f.waitUntil("the key is done", func() bool { return f.lookup("1").State == driver.Done })
		f.wantEffects("1")
		id := runs[0][:len(runs[0])-len(" 1")]
		want := []string{id + " 1", id + " 2", id + " 2", id + " 2", id + " 2"}
		f.equal("the id and the attempt of each run", runs, want)
	},
}
