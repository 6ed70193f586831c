package runtime

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestARunAloneHoldsUpOthersOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i isolation
		ctx, start := t.Context(), time.Now()
		leaveLongRun, _ := i.enterPlain(ctx)
		leaveRecorded, _ := i.tryEnter(ctx, runRecorded, nil)
		if _, ok := i.tryEnter(ctx, runAlone, nil); ok {
			t.Fatal("a run alone started beside another suspect")
		}
		leaveRecorded()

		notAlone := make(chan time.Duration, 2)
		leaveAlone, _ := i.tryEnter(ctx, runAlone, func() { notAlone <- time.Since(start) })
		aloneAfter := time.Since(start)
		leavePlain, _ := i.enterPlain(ctx)
		if plainAfter := time.Since(start); aloneAfter != isolationTime || plainAfter != 2*isolationTime {
			t.Errorf("the run alone started after %v, and the next plain run after %v", aloneAfter, plainAfter)
		}
		if len(notAlone) != 2 || <-notAlone != isolationTime {
			t.Error("the run was not told each time that it was not alone")
		}
		if i.isOpen(runRecorded) || i.isOpen(runAlone) {
			t.Error("a suspect could start beside a run alone")
		}
		leaveLongRun()
		leavePlain()
		leaveAlone()
		if !i.isOpen(runAlone) {
			t.Error("the isolation has stayed closed")
		}
	})
}
