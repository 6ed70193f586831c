package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/bench/payments"
)

// watermillSQL runs watermill-sql, and reads a subscriber's channel directly, without a router. A subscriber delivers
// one message at a time, from a batch that it reads and acks in one transaction.
type watermillSQL struct {
	size  int  // the number of messages in a batch
	inTx  bool // whether the handler writes each message in the subscriber's transaction
	whole bool // whether that transaction collects the messages, and writes them all before its commit

	pool       *pgxpool.Pool
	publisher  *wsql.Publisher
	subscriber *wsql.Subscriber
}

const topic = "payments"

func (w watermillSQL) open(ctx context.Context, db *database) (_ system, err error) {
	w.pool, err = openPool(ctx, db.dsn)
	if err != nil {
		return nil, err
	}
	conn := wsql.BeginnerFromPgx(w.pool)
	schema := wsql.DefaultPostgreSQLSchema{SubscribeBatchSize: w.size}

	w.publisher, err = wsql.NewPublisher(conn, wsql.PublisherConfig{SchemaAdapter: schema}, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}

	config := wsql.SubscriberConfig{
		SchemaAdapter:  schema,
		OffsetsAdapter: wsql.DefaultPostgreSQLOffsetsAdapter{},
		PollInterval:   10 * time.Millisecond,
	}
	if w.whole {
		conn = collectingBeginner{conn}
	}
	w.subscriber, err = wsql.NewSubscriber(conn, config, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	return w, w.subscriber.SubscribeInitialize(topic)
}

func (w watermillSQL) send(_ context.Context, batch []payments.Payment) error {
	msgs := make([]*message.Message, len(batch))
	for i, p := range batch {
		body, err := json.Marshal(p)
		if err != nil {
			return err
		}
		msgs[i] = message.NewMessage(watermill.NewUUID(), body)
	}
	return w.publisher.Publish(topic, msgs...)
}

func (w watermillSQL) consume(ctx context.Context, handled func(payments.Payment)) error {
	msgs, err := w.subscriber.Subscribe(ctx, topic)
	if err != nil {
		return err
	}
	for msg := range msgs {
		if err := w.handle(msg, handled); err != nil {
			return err
		}
		msg.Ack()
	}
	return nil
}

func (w watermillSQL) handle(msg *message.Message, handled func(payments.Payment)) error {
	var p payments.Payment
	if err := json.Unmarshal(msg.Payload, &p); err != nil {
		return err
	}
	handled(p)

	tx, ok := wsql.TxFromContext(msg.Context())
	switch {
	case !ok:
		return errors.New("watermill-sql gave no transaction")
	case w.whole:
		collecting := tx.(*collectingTx)
		collecting.batch = append(collecting.batch, p)
		return nil
	case w.inTx:
		return claimAndCharge(watermillExecer(msg.Context(), tx), p)
	}
	return chargeAlone(msg.Context(), w.pool, p)
}

func watermillExecer(ctx context.Context, tx wsql.Tx) execer {
	return func(query string, args ...any) (int64, error) {
		return rowsAffected(tx.ExecContext(ctx, query, args...))
	}
}

// A collectingBeginner lets a handler write a whole batch at once. The subscriber does not tell it which message is
// the last of a batch, but it commits after that one.
type collectingBeginner struct{ wsql.Beginner }

func (b collectingBeginner) BeginTx(ctx context.Context, options *sql.TxOptions) (wsql.Tx, error) {
	tx, err := b.Beginner.BeginTx(ctx, options)
	return &collectingTx{Tx: tx, exec: watermillExecer(ctx, tx)}, err
}

// A collectingTx claims and charges its batch before it commits, and so together with the ack.
type collectingTx struct {
	wsql.Tx
	exec  execer
	batch []payments.Payment
}

func (tx *collectingTx) Commit() error {
	if len(tx.batch) > 0 {
		if err := claimAndChargeArrays(tx.exec, tx.batch); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Tx.Commit()
}

func (watermillSQL) stored(ctx context.Context, db *database) (int, error) {
	return db.count(ctx, "watermill_payments")
}

func (watermillSQL) pending(ctx context.Context, db *database) (bool, error) {
	return db.hasRow(ctx, `SELECT 1
		FROM (SELECT "offset" FROM watermill_payments ORDER BY transaction_id DESC, "offset" DESC LIMIT 1) AS last
		WHERE NOT EXISTS (SELECT 1 FROM watermill_offsets_payments WHERE offset_acked = last."offset")`)
}

func (w watermillSQL) close() {
	_ = w.subscriber.Close()
	w.pool.Close()
}
