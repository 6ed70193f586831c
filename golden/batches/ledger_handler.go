package batches

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Ledger handles the queue ledger. This file is yours: qgen never changes it.
type Ledger struct{}

var _ LedgerHandler = (*Ledger)(nil)

// HandleDepositedBatch returns nil once the effects of all of msgs are done. The delivery of msgs[i] is ds[i].
func (h Ledger) HandleDepositedBatch(ctx context.Context, tx runtime.Tx, msgs []Deposited, ds []runtime.Delivery) error {
	// TODO: Write all of msgs through tx, in as few statements as you can. An error rolls everything back,
	// and the messages run again in smaller calls. Only the error of a call with one message retries it.
	return errors.New("HandleDepositedBatch is not written yet")
}

// HandleWithdrawnBatch returns nil once the effects of all of msgs are done. The delivery of msgs[i] is ds[i].
func (h Ledger) HandleWithdrawnBatch(ctx context.Context, tx runtime.Tx, msgs []Withdrawn, ds []runtime.Delivery) error {
	// TODO: Write all of msgs through tx, in as few statements as you can. An error rolls everything back,
	// and the messages run again in smaller calls. Only the error of a call with one message retries it.
	return errors.New("HandleWithdrawnBatch is not written yet")
}
