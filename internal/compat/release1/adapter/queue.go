package adapter

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Send implements [driver.Sender].
func (db *DB) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return db.write(ctx, func(tx *sqlx.Tx) error { return db.SendIn(ctx, tx, driver.Route{}, q, batch) })
}

// SendIn implements [driver.Outbox].
func (db *DB) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	execer, ok := tx.(sqlx.Execer)
	if !ok {
		return fmt.Errorf("a %T is not a transaction; pass a *sql.Tx or a *sqlx.Tx", tx)
	}
	queue, err := json.Marshal(q)
	if err := cmp.Or(err, ctx.Err(), r.Check(q)); err != nil {
		return err
	}
	lane := q.Name
	if r.Relay {
		lane = "outbox:" + r.Scope
	}
	for _, m := range batch {
		_, err := execer.Exec(`INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, 0, ?, ?, NULL)`,
			lane, queue, cmp.Or(m.ID, rand.Text()), blob(m.Body), in(0), in(m.Delay))
		if err != nil {
			return err
		}
	}
	return nil
}

// Subscribe implements [driver.Broker].
func (db *DB) Subscribe(_ context.Context, c driver.Consumer) (driver.Subscription, error) {
	return subscription{db: db, lane: c.Queue.Name, lease: c.Lease}, nil
}

// Outbox implements [driver.Outbox].
func (db *DB) Outbox(_ context.Context, scope string, lease time.Duration) (driver.Subscription, error) {
	return subscription{db: db, lane: "outbox:" + scope, lease: lease}, nil
}

// A subscription does the least that the contract allows: it keeps no header and no last error.
type subscription struct {
	db    *DB
	lane  string
	lease time.Duration
}

func (s subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		var due bool
		const query = `SELECT EXISTS (SELECT 1 FROM messages WHERE lane = ? AND due <= ?)`
		if err := cmp.Or(ctx.Err(), s.db.Pool.Get(&due, query, s.lane, in(0))); err != nil {
			return nil, err
		}
		if !due {
			continue
		}
		if msgs, err := s.leaseDue(ctx, limit); len(msgs) > 0 || err != nil {
			return msgs, err
		}
	}
}

func (s subscription) leaseDue(ctx context.Context, limit int) (msgs []*driver.Message, err error) {
	var rows []struct {
		Seq, Sent   int64
		Queue, Body []byte
		ID          string
		Attempt     int
	}
	token := rand.Text()
	err = s.db.write(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&rows, `UPDATE messages SET attempt = attempt + 1, token = ?, due = ?
			WHERE seq IN (SELECT seq FROM messages WHERE lane = ? AND due <= ? ORDER BY due LIMIT ?)
			RETURNING seq, sent, queue, body, id, attempt`, token, in(s.lease), s.lane, in(0), limit)
	})
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		m := &driver.Message{
			ID: row.ID, Body: row.Body, Attempt: row.Attempt, Timestamp: time.UnixMicro(row.Sent),
			FreeHandBack: true, Receipt: receipt{seq: row.Seq, token: token},
		}
		if err := json.Unmarshal(row.Queue, &m.Queue); err != nil {
			return nil, err
		}
		msgs = append(msgs, m)
	}
	return msgs, nil
}

// A receipt names one delivery. Its token is cleared when that is settled.
type receipt struct {
	seq   int64
	token string
}

const whereDelivery = ` WHERE seq = ? AND token = ?`

func (s subscription) Extend(ctx context.Context, msgs []*driver.Message) error {
	return s.db.write(ctx, func(tx *sqlx.Tx) error {
		for _, m := range msgs {
			r := m.Receipt.(receipt)
			if _, err := tx.Exec(`UPDATE messages SET due = ?`+whereDelivery, in(s.lease), r.seq, r.token); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	return s.db.write(ctx, func(tx *sqlx.Tx) (err error) {
		for _, one := range settlements {
			r := one.Message.Receipt.(receipt)
			if one.Action == driver.Ack {
				_, err = tx.Exec(`DELETE FROM messages`+whereDelivery, r.seq, r.token)
			} else {
				_, err = tx.Exec(`UPDATE messages SET token = NULL, due = ?, attempt = attempt - ?`+whereDelivery,
					in(one.Delay), one.Action == driver.HandBack, r.seq, r.token)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s subscription) Close() error { return nil }
