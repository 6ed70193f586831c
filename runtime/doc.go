// Package runtime runs the producers and consumers that qgen generates, under the delivery
// protocol: claim a message's key before its effect, ack last, and retry a failure up to max_retries times.
//
// An application opens an adapter, such as package sqlite, and passes its consumers to [Run]:
//
//	db, err := sqlite.Open(ctx, "shop.db")
//	…
//	err = runtime.Run(ctx, runtime.Config{Broker: db, Store: db}, shop.NewPaymentsConsumer(Payments{}))
//
// A handler does not ack. It returns nil or an error, and the runtime acks the message, retries it or
// stores a dead letter. [Permanent], [RetryAfter] and [NotDone] mark an error to change that choice.
//
// [NewConsumer], [Settings], [Transactional], [External], [Send], [SendBatch] and [SendRaw] are
// there for generated code. [Process] and [Maintain] are there for adapters.
package runtime

// AtLeastVersion1 ties generated code to a runtime that can run it. Each new version of the
// generated code adds a constant, and none is ever removed.
const AtLeastVersion1 = true
