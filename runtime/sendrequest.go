package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/batches"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/noheaders"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A sendRequest is the messages of one call of a producer or a publisher.
type sendRequest struct {
	batches      []driver.Batch // one for each queue that gets a message
	queues       []*wire.Queue  // the queue of each batch
	readKey      keyReader
	published    bool   // whether they are for a topic
	orderedQueue string // the queue if it has order_by, or such a subscriber of the topic; otherwise empty
}

// add adds the messages for one queue, which may be none.
func (r *sendRequest) add(q *wire.Queue, msgs []driver.Outgoing) {
	if q.Order != nil {
		// This holds even if q takes none of the messages, so that a program fails for every tag or for none.
		r.orderedQueue = q.Name
	}
	if len(msgs) > 0 {
		r.batches = append(r.batches, driver.Batch{Queue: driverQueue(q), Messages: msgs})
		r.queues = append(r.queues, q)
	}
}

// needsStore reports whether the messages should be written to a store, all in one transaction.
func (r sendRequest) needsStore() bool { return r.published || r.orderedQueue != "" }

// destination returns where the messages go. A Config sends them through its Store if they need one, or if they must
// wait where its Broker cannot keep them.
func (r sendRequest) destination(ctx context.Context, s Sender, d due) (destination, error) {
	var outboxRefusal error
	throughStore := func(c Config) bool {
		switch {
		case r.needsStore():
			return true
		case !d.isSet() || len(r.batches) == 0 || !c.route().Relay:
			return false
		case r.queues[0].Cancellable:
			return true
		}
		q := r.batches[0].Queue
		outboxRefusal = c.checkHoldsDelays(q)
		return outboxRefusal == nil && !d.fitsBroker(ctx, c.Broker, q)
	}
	to, err := resolveSender(s, handler.FromContext(ctx), throughStore)
	to.outboxRefusal = outboxRefusal
	return to, err
}

// send applies the options to the messages and sends them. If they are for one queue without order, it returns
// how many were confirmed.
func (r sendRequest) send(ctx context.Context, s Sender, opts []SendOption) (sent int, err error) {
	options := sendOptions{headers: new([]header)}
	for _, apply := range opts {
		apply(&options)
	}
	headers, err := headerMap(*options.headers)
	if err != nil {
		return 0, err
	}
	to, err := r.destination(ctx, s, options.due)
	if err != nil {
		return 0, err
	}
	if err := r.check(to, options); err != nil {
		return 0, err
	}
	if err := r.delay(to, options.due); err != nil {
		return 0, err
	}

	sendCtx := ctx
	for _, b := range r.batches {
		observedCtx, end := to.observe(ctx, b)
		defer func() { end(err) }()
		if !r.published {
			sendCtx = observedCtx // A publish has one such context for each queue, and is the work of none of them.
		}
		addHeaders(b.Messages, headers)
		if err := checkWithBroker(to.laterBroker, b.Queue, b.Messages); err != nil {
			return 0, err
		}
	}
	return r.sendTo(sendCtx, to)
}

// check returns an error if the destination cannot keep a promise that the request needs.
func (r sendRequest) check(to destination, options sendOptions) error {
	switch {
	case options.due.isSet() && r.orderedQueue != "":
		return fmt.Errorf("the queue %s has order_by, and a delay would hold back its later messages; "+
			"send delayed messages to another queue", r.orderedQueue)
	case len(*options.headers) > 0 && !to.keepsHeaders:
		return noheaders.ErrHeader
	case to.atomic != nil:
		return nil
	case to.isOutbox && !to.inTransaction && r.needsStore():
		return errors.New("the Config's Store can neither keep an order nor send to several queues at once; " +
			"send through Config.Sender in a transaction of your own, or publish to the Broker itself")
	case to.isOutbox && !to.inTransaction:
		return errors.New("the message must wait in the outbox, and the Config's Store does not implement " +
			"driver.AtomicOutbox; " + upgradeStore)
	case r.orderedQueue != "" && to.inTransaction:
		return fmt.Errorf("the queue %s has order_by, and this transaction's store keeps no order", r.orderedQueue)
	case r.orderedQueue != "":
		return r.orderNeedsStore(to.sender)
	}

	for _, b := range r.batches {
		if r.published && !to.inTransaction && b.Queue.KeyedByID {
			return fmt.Errorf("the queue %s has the key $id, so publishing again after an error would double "+
				"its effect; publish through a runtime.Config that has a Store", b.Queue.Name)
		}
	}
	return nil
}

// delay makes the messages wait until they are due, and gives those of a cancellable queue their keys.
func (r sendRequest) delay(to destination, d due) error {
	d, err := d.forDestination(to)
	if err != nil || !d.isSet() {
		return err
	}
	for i, b := range r.batches {
		q := r.queues[i]
		if q.Cancellable && to.canceller == nil {
			return to.cannotCancel()
		}
		for j := range b.Messages {
			m := &b.Messages[j]
			m.Delay, m.At = d.delay, d.at
			if !q.Cancellable {
				continue
			}
			m.CancelKey, err = r.readKey(q, m.Body)
			if err != nil {
				return fmt.Errorf("a delayed message needs its key, because the queue is cancellable: %w", err)
			}
		}
	}
	return nil
}

// orderNeedsStore returns the error for an ordered send to a bare broker. It does not advise a store if the
// broker would refuse the messages from there too.
func (r sendRequest) orderNeedsStore(s Sender) error {
	broker, _ := s.(driver.Broker)
	for _, b := range r.batches {
		if err := checkWithBroker(broker, b.Queue, b.Messages); err != nil {
			return err
		}
	}
	return fmt.Errorf("the queue %s has order_by, and only a store can put messages in order; %s",
		r.orderedQueue, sendThroughStore)
}

func (r sendRequest) sendTo(ctx context.Context, to destination) (sent int, err error) {
	switch {
	case len(r.batches) == 0:
		return 0, nil
	case to.isOutbox && !to.inTransaction:
		return 0, to.atomic.SendAll(ctx, r.batches)
	case !r.needsStore():
		return batches.Send(ctx, to.sender, r.batches[0].Queue, r.batches[0].Messages)
	case to.atomic != nil:
		return 0, to.atomic.SendAll(ctx, r.batches)
	case to.inTransaction:
		return 0, sendUntilError(ctx, to.sender, r.batches)
	}
	return 0, sendToEach(ctx, to.sender, r.batches)
}

// sendUntilError sends the batches in a transaction, which its owner rolls back after an error.
func sendUntilError(ctx context.Context, tx Sender, all []driver.Batch) error {
	for _, b := range all {
		if _, err := batches.Send(ctx, tx, b.Queue, b.Messages); err != nil {
			return err
		}
	}
	return nil
}

// sendToEach sends every batch to a broker, so that one queue's failure keeps nothing from the others.
func sendToEach(ctx context.Context, broker Sender, all []driver.Batch) error {
	var failed []string
	var errs []error
	for _, b := range all {
		if _, err := batches.Send(ctx, broker, b.Queue, b.Messages); err != nil {
			failed = append(failed, b.Queue.Name)
			errs = append(errs, fmt.Errorf("%s: %w", b.Queue.Name, err))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("it may not have reached %s, and is safe to publish again: %w",
		strings.Join(failed, ", "), errors.Join(errs...))
}
