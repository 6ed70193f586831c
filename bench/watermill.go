package main

import (
	"context"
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
	batched bool // whether the handler writes in the subscriber's transaction
	size    int  // the number of messages in a batch

	pool       *pgxpool.Pool
	publisher  *wsql.Publisher
	subscriber *wsql.Subscriber
}

const topic = "payments"

func (w watermillSQL) open(ctx context.Context, dsn string) (_ system, err error) {
	w.pool, err = openPool(ctx, dsn)
	if err != nil {
		return nil, err
	}
	db := wsql.BeginnerFromPgx(w.pool)
	schema := wsql.DefaultPostgreSQLSchema{SubscribeBatchSize: w.size}

	w.publisher, err = wsql.NewPublisher(db, wsql.PublisherConfig{SchemaAdapter: schema}, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}

	config := wsql.SubscriberConfig{
		SchemaAdapter:  schema,
		OffsetsAdapter: wsql.DefaultPostgreSQLOffsetsAdapter{},
		PollInterval:   10 * time.Millisecond,
	}
	w.subscriber, err = wsql.NewSubscriber(db, config, watermill.NopLogger{})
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
	if !w.batched {
		return chargeAlone(msg.Context(), w.pool, p, handled)
	}

	tx, ok := wsql.TxFromContext(msg.Context())
	if !ok {
		return errors.New("watermill-sql gave no transaction")
	}
	exec := func(query string, args ...any) (int64, error) {
		result, err := tx.ExecContext(msg.Context(), query, args...)
		if err != nil {
			return 0, err
		}
		return result.RowsAffected()
	}
	return claimAndCharge(exec, p, handled)
}

func (watermillSQL) pendingQuery() string {
	return `SELECT 1
		FROM (SELECT "offset" FROM watermill_payments ORDER BY transaction_id DESC, "offset" DESC LIMIT 1) AS last
		WHERE NOT EXISTS (SELECT 1 FROM watermill_offsets_payments WHERE offset_acked = last."offset")`
}

func (w watermillSQL) close() {
	_ = w.subscriber.Close()
	w.pool.Close()
}
