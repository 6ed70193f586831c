// Package runtime runs the producers and consumers that qgen generates, and holds the delivery
// protocol: claim before the effect, ack last, retry by attempt.
//
// An application opens an adapter, such as package sqlite, and passes its consumers to [Run]:
//
//	db, err := sqlite.Open(ctx, "shop.db")
//	…
//	err = runtime.Run(ctx, runtime.Config{Broker: db, Store: db}, shop.NewPaymentsConsumer(Payments{}))
//
// A handler has no ack. It returns nil or an error, which [Permanent], [RetryAfter] and [NotDone]
// can qualify, and the runtime settles that one message.
//
// [NewConsumer], [Settings], [Transactional], [External], [Send], [SendBatch] and [SendRaw] are
// there for generated code.
package runtime

// AtLeastVersion1 ties generated code to a runtime that can run it. Each new version of the
// generated code adds a constant, and none is ever removed.
const AtLeastVersion1 = true
