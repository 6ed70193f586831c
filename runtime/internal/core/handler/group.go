package handler

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// A Member is one transactional message of a group. [Runner.RunGroup] and [Runner.RunBatch] read its first two
// fields, and set the others.
type Member struct {
	Context context.Context // the parent of the handler's context, unless the call has other members too
	Request Request

	Result    driver.Member // what the store says about it
	TimedOut  bool          // whether its handler has run into its timeout
	Execution Execution
}

func bidsOf(members []Member) []driver.Bid {
	bids := make([]driver.Bid, len(members))
	for i := range members {
		bids[i] = *members[i].Request.Bid
	}
	return bids
}

// CanRunGroups reports whether the store can share one transaction among many messages.
func (r *Runner) CanRunGroups() bool {
	_, ok := r.Store.(driver.Grouper)
	return ok
}

// RunGroup claims the keys of members, which must differ, and runs their handlers one after another in one
// transaction. It calls onHandlerEnd with the time of each run. After an error, the transaction may or may not
// have committed. It tries no further member once stop has ended, or a handler has been throttled.
func (r *Runner) RunGroup(stop context.Context, members []Member, onHandlerEnd func(took time.Duration)) error {
	stop, stopNow := context.WithCancel(stop)
	defer stopNow()
	var contexts handlerContexts
	defer contexts.cancel()

	calls := make([]Call, len(members))
	for i, member := range members {
		calls[i] = Call{runner: r, req: member.Request}
	}
	callHandler := func(i int, tx driver.Tx) error {
		call := &calls[i]
		call.enterTransaction()
		defer call.leaveTransaction()
		err := call.callInTransaction(members[i].Context, tx, &contexts)
		onHandlerEnd(call.execution.Took)
		if signal, _ := (protocol.Result{Err: err}).Signal(); signal == protocol.SignalThrottle {
			stopNow()
		}
		return err
	}
	results, err := r.Store.(driver.Grouper).CompleteGroup(stop, bidsOf(members), r.Route, callHandler)

	for i := range members {
		members[i].Result = results[i]
		members[i].TimedOut = r.Timeout.caused(results[i].Err)
		members[i].Execution = calls[i].execution
		if err == nil && results[i].Won {
			calls[i].runAfterCommit()
		}
	}
	return err
}
