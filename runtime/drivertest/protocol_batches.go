package drivertest

import (
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime"
)

// batchTests run a batch handler on the pair. The rules that no adapter has a part in are tested only once, in
// batches_test.go.
var batchTests = testGroup{
	"duplicates stay out, and failures cost the others no attempt": func(f *fixture) {
		f.batcher() // skips the test if the store is not a driver.Batcher
		f.settings.MaxBatchSize = 100
		f.markDone(f.bid("done", "earlier"))
		orders := numbered(20)
		f.send(slices.Concat(orders, []string{"1", "done"})...)

		run := f.startBatches(len(orders)+2, func(c batchCall) error {
			err := c.writeEffects()
			switch {
			case c.attemptOf("3") == 1:
				return errInjected
			case c.attemptOf("11") == 1:
				panic("planned")
			case c.attemptOf("12") > 0:
				return runtime.Permanent(errInjected)
			}
			return err
		})

		f.wantRetriesUntilAcks(len(orders)+2, "3", "11")
		letter := f.nextDeadLetter()
		f.equal("the dead letter's key", letter.Key, f.bid("12", "").Key)
		f.equal("the dead letter's attempts", letter.Attempts, 1)
		f.equal("the number of messages in the first call", len(strings.Fields(run.callsSoFar()[0])), len(orders))
		f.wantEffects(slices.Delete(orders, 12, 13)...)
	},
}
