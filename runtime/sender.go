package runtime

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Sender is what a producer or a publisher sends through: a broker, a [Config], a handler's [Tx], or
// [Config.Sender].
type Sender = driver.Sender

var errNoBroker = errors.New("the Config has no Broker")

// Send implements [Sender]. It sends to the Broker.
func (c Config) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if c.Broker == nil {
		return errNoBroker
	}
	return c.Broker.Send(ctx, q, batch)
}

// Sender returns a sender whose messages reach the Broker if and only if tx commits. The
// transaction is the application's own, on the Store's database: a *sql.Tx, a *sqlx.Tx or,
// on PostgreSQL, a pgx.Tx.
func (c Config) Sender(tx any) Sender { return txSender{cfg: c, tx: tx} }

// A txSender sends inside a transaction of the application's own.
type txSender struct {
	cfg Config
	tx  any
}

func (s txSender) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	to, err := s.destination()
	if err != nil {
		return err
	}
	if err := checkWithBroker(to.laterBroker, q, batch); err != nil {
		return err
	}
	return to.sender.Send(ctx, q, batch)
}

// checkWithBroker returns an error for a message that the broker is known never to accept. A send in a
// transaction calls it, so that the sender gets the error, and the message does not get stuck in the outbox.
func checkWithBroker(broker driver.Broker, q driver.Queue, batch []driver.Outgoing) error {
	if checker, ok := broker.(driver.Checker); ok {
		return checker.Check(q, batch)
	}
	return nil
}
