package drivertest

import (
	"context"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// groupAlertTests run Config.OnDeadLetterGroup through the runtime.
var groupAlertTests = testGroup{
	"the counts of two replicas add up to the dead letters": func(f *fixture) {
		f.tallier()
		const letters = 12
		groups := make(chan runtime.DeadLetterGroup, 10*letters)
		f.config.DeadLetterGroupInterval = 50 * time.Millisecond
		f.config.OnDeadLetterGroup = func(_ context.Context, g runtime.DeadLetterGroup) error {
			groups <- g
			return nil
		}
		fail := func(c call) error { return runtime.Permanent(fmt.Errorf("order %s: status 503", c.msg.Order)) }
		stopFirst, stopSecond := f.start(fail), f.start(fail)
		f.send(numbered(letters)...)

		counted, causes := 0, map[string]bool{}
		for counted < letters {
			g := await(f, "a group of dead letters", groups)
			f.wantContains("the error of the example", g.Example.LastError, "status 503")
			counted += g.Count
			causes[g.Cause] = true
		}
		stopFirst()
		stopSecond()
		f.equal("the sum of the counts", counted, letters)
		f.equal("the number of further groups", len(groups), 0)
		f.equal("the number of causes", len(causes), 1)
		f.equal("the number of calls of OnDeadLetter", len(f.deadLetters), letters)
	},
}
