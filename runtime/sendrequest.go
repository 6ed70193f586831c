package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/batches"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
)

// A sendRequest is the messages of one call of a producer or a publisher.
type sendRequest struct {
	batches      []driver.Batch // one for each queue that gets a message
	published    bool           // whether they are for a topic
	orderedQueue string         // the queue if it has order_by, or such a subscriber of the topic; otherwise empty
}

// needsStore reports whether the messages should be written to a store, all in one transaction.
func (r sendRequest) needsStore() bool { return r.published || r.orderedQueue != "" }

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
	to, err := resolveSender(s, handler.FromContext(ctx), r.needsStore())
	if err != nil {
		return 0, err
	}
	if err := r.check(to, options); err != nil {
		return 0, err
	}

	sendCtx := ctx
	for _, b := range r.batches {
		for i := range b.Messages {
			b.Messages[i].Delay = options.delay
		}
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
	case options.delay > driver.MaxDelay:
		return fmt.Errorf("the delay is %v, and the limit is 24h", options.delay)
	case options.delay > 0 && r.orderedQueue != "":
		return fmt.Errorf("the queue %s has order_by, and a delay would hold back its later messages; "+
			"send delayed messages to another queue", r.orderedQueue)
	case len(*options.headers) > 0 && !to.keepsHeaders:
		return errors.New("this broker or store does not keep headers; put the value in the message")
	case to.atomic != nil:
		return nil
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

// orderNeedsStore returns the error for an ordered send to a bare broker. It does not advise a store if the
// broker would refuse the messages from there too.
func (r sendRequest) orderNeedsStore(s Sender) error {
	broker, _ := s.(driver.Broker)
	for _, b := range r.batches {
		if err := checkWithBroker(broker, b.Queue, b.Messages); err != nil {
			return err
		}
	}
	return fmt.Errorf("the queue %s has order_by, and only a store can put messages in order; "+
		"send through a runtime.Config that has a Store", r.orderedQueue)
}

func (r sendRequest) sendTo(ctx context.Context, to destination) (sent int, err error) {
	switch {
	case len(r.batches) == 0:
		return 0, nil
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
