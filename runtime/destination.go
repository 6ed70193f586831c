package runtime

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
)

// A destination is what does the work for a [Sender], and what that is able to do.
type destination struct {
	sender        Sender
	atomic        driver.AtomicSender // nil unless the sender writes to a store that can send all or none
	canceller     driver.Canceller    // nil unless the sender writes to a store that can take a message back
	inTransaction bool                // whether the sender is a transaction that its owner commits
	isStore       bool                // whether the sender is a store, or one of its transactions
	isOutbox      bool                // whether the sender is the Store of a Config, with the Config's route

	keepsHeaders, keepsLongDelays bool
	// outboxRefusal says why a delayed message of a Config cannot wait in its outbox, or is nil.
	outboxRefusal error

	// observer is that of the Config that the sender belongs to, or else that of the handler that makes the
	// send. It may be nil.
	observer driver.Observer
	// txOwner is the handler whose transaction the sender is, if that is known.
	txOwner *handler.Call
	// laterBroker is the broker that gets the messages once they have been committed, if that is known.
	laterBroker driver.Broker
}

// These end the errors for what a destination cannot do.
const (
	sendThroughStore = "send through a runtime.Config that has a Store"
	upgradeStore     = "upgrade its adapter, or use one of qgen's SQL stores"
)

var errWaitsForOwnTransaction = errors.New(
	"the handler's own transaction holds the database's only write lock; make the producer from the handler's tx")

// resolveSender returns the destination of a send through s. The caller is the handler that makes the send, or nil.
// A Config sends through its Store if it has one and throughStore says so, and otherwise to its Broker.
func resolveSender(s Sender, caller *handler.Call, throughStore func(Config) bool) (destination, error) {
	switch s := s.(type) {
	case nil:
		return destination{}, errors.New("the producer has no sender")
	case *Config:
		if s == nil {
			return resolveSender(nil, caller, throughStore)
		}
		return resolveSender(*s, caller, throughStore)
	case Config:
		return s.destination(caller, throughStore)
	case txSender:
		return s.destination()
	}

	to, err := adapterDestination(s, caller)
	if caller != nil {
		to.observer = caller.Observer()
		if to.inTransaction {
			to.txOwner = caller
			to.laterBroker = caller.Broker()
		}
	}
	return to, err
}

// adapterDestination returns the destination for a broker, a store or a handler's transaction.
func adapterDestination(s Sender, caller *handler.Call) (destination, error) {
	if waitsForOwnTransaction(s, caller) {
		return destination{}, errWaitsForOwnTransaction
	}
	to := destination{sender: s, keepsHeaders: keepsHeaders(s)}
	to.atomic, _ = s.(driver.AtomicSender)
	to.canceller, _ = s.(driver.Canceller)
	_, to.keepsLongDelays = s.(driver.DelayKeeper)
	_, to.inTransaction = s.(Tx)
	_, isStore := s.(driver.Store)
	to.isStore = isStore || to.inTransaction
	return to, nil
}

func (c Config) destination(caller *handler.Call, throughStore func(Config) bool) (destination, error) {
	if c.Broker == nil {
		return destination{}, errNoBroker
	}
	if c.Store == nil || !throughStore(c) {
		to, err := adapterDestination(c.Broker, caller)
		to.observer = c.Observer
		return to, err
	}

	if waitsForOwnTransaction(c.Store, caller) {
		return destination{}, errWaitsForOwnTransaction
	}
	return c.outboxDestination(nil)
}

func (s txSender) destination() (destination, error) {
	if s.tx == nil {
		return destination{}, errors.New("the argument of Config.Sender is nil, and must be a transaction")
	}
	return s.cfg.outboxDestination(s.tx)
}

// outboxDestination returns the destination for messages that are written to the Store in tx, or in a
// transaction of the Store's own if tx is nil.
func (c Config) outboxDestination(tx any) (destination, error) {
	if err := c.check(); err != nil {
		return destination{}, err
	}
	outbox := outboxSender{store: c.Store, route: c.route(), tx: tx}
	to := destination{
		sender:        outbox,
		inTransaction: tx != nil,
		isStore:       true,
		isOutbox:      true,
		keepsHeaders:  keepsHeaders(c.Store) && keepsHeaders(c.Broker),
		observer:      c.Observer,
		laterBroker:   c.Broker,
	}
	if _, ok := c.Store.(driver.AtomicOutbox); ok {
		to.atomic = outbox
	}
	if _, ok := c.Store.(driver.OutboxCanceller); ok {
		to.canceller = outbox
	}
	_, to.keepsLongDelays = c.Store.(driver.DelayKeeper)
	return to, nil
}

// An outboxSender passes sends to a store, with their route and their transaction.
type outboxSender struct {
	store driver.Outbox
	route driver.Route
	tx    any
}

func (s outboxSender) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return s.store.SendIn(ctx, s.tx, s.route, q, batch)
}

// SendAll needs a store that is a [driver.AtomicOutbox].
func (s outboxSender) SendAll(ctx context.Context, batches []driver.Batch) error {
	return s.store.(driver.AtomicOutbox).SendAllIn(ctx, s.tx, s.route, batches)
}

// Cancel needs a store that is a [driver.OutboxCanceller].
func (s outboxSender) Cancel(ctx context.Context, q driver.Queue, key string) (bool, error) {
	return s.store.(driver.OutboxCanceller).CancelIn(ctx, s.tx, s.route, q, key)
}

func keepsHeaders(adapter any) bool {
	_, ok := adapter.(driver.HeaderKeeper)
	return ok
}

// waitsForOwnTransaction reports whether a write to an adapter would deadlock: it is a database with one writer
// at a time, such as SQLite, and the handler that makes the send has a transaction open there.
func waitsForOwnTransaction(adapter any, caller *handler.Call) bool {
	_, singleWriter := adapter.(driver.SingleWriter)
	return singleWriter && caller != nil && same(adapter, caller.OpenTransactionStore())
}

// observe tells the observer that a send begins, and returns the function to call with its result. A send in
// a handler's transaction is final only with that commit, which a [driver.TxObserver] hears of too.
func (to destination) observe(ctx context.Context, b driver.Batch) (context.Context, func(error)) {
	if to.observer == nil {
		return ctx, func(error) {}
	}
	txObserver, ok := to.observer.(driver.TxObserver)
	if !ok || to.txOwner == nil {
		return to.observer.Send(ctx, b.Queue, b.Messages)
	}
	ctx, end, committed := txObserver.SendInTx(ctx, b.Queue, b.Messages)
	return ctx, func(err error) {
		end(err)
		if err == nil {
			to.txOwner.AfterCommit(committed)
		}
	}
}
