package runtime

import (
	"context"
	"fmt"
	"time"
)

// heartbeat calls renew three times a lease, until stop is called. It calls lost when renew says
// that the lease has gone to another, or when a whole lease passes without a renewal.
func (d *delivery) heartbeat(what string, lost context.CancelCauseFunc, renew func(context.Context) (bool, error)) (stop func()) {
	ctx, cancel := context.WithCancel(d.final)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		giveUp := func() { lost(fmt.Errorf("the handler lost the lease of its %s", what)) }
		expiry := time.AfterFunc(d.Lease, giveUp)
		defer expiry.Stop()
		for pause := d.Lease / 3; sleep(ctx, pause); {
			try, cancel := context.WithTimeout(ctx, d.Lease/2)
			held, err := renew(try)
			cancel()
			switch {
			case ctx.Err() != nil:
			case err != nil:
				d.Logger.WarnContext(ctx, "cannot renew the lease of a "+what, "key", d.job.Key, "error", errorText(err))
				pause = d.Lease / 10
			case !held:
				giveUp()
				return
			default:
				expiry.Reset(d.Lease)
				pause = d.Lease / 3
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
