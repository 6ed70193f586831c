package isolation

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

func TestARunAloneHoldsUpOthersOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		ctx, start := t.Context(), time.Now()
		leaveLongRun, _ := gate.EnterNormal(ctx)
		leaveRecorded, _ := gate.TryEnter(ctx, protocol.RunRecorded, nil)
		if _, ok := gate.TryEnter(ctx, protocol.RunAlone, nil); ok {
			t.Fatal("a run alone started beside a recorded run")
		}
		leaveRecorded()

		notAlone := make(chan time.Duration, 2)
		leaveAlone, _ := gate.TryEnter(ctx, protocol.RunAlone, func() { notAlone <- time.Since(start) })
		aloneAfter := time.Since(start)
		leaveNormal, _ := gate.EnterNormal(ctx)
		if normalAfter := time.Since(start); aloneAfter != MaxBlockTime || normalAfter != 2*MaxBlockTime {
			t.Errorf("the run alone started after %v, and the next normal run after %v", aloneAfter, normalAfter)
		}
		if len(notAlone) != 2 || <-notAlone != MaxBlockTime {
			t.Error("the run was not told each time that it was not alone")
		}
		if gate.IsOpen(protocol.RunRecorded) || gate.IsOpen(protocol.RunAlone) {
			t.Error("a recorded run or another run alone could start beside a run alone")
		}
		leaveLongRun()
		leaveNormal()
		leaveAlone()
		if !gate.IsOpen(protocol.RunAlone) {
			t.Error("the gate has stayed closed")
		}
	})
}
