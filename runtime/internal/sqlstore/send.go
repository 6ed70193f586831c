package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// lane returns what readers select a message by: its queue's name, or its scope's outbox.
func (s *Store) lane(r driver.Route, queue string) string {
	if r.Relay {
		return "outbox:" + r.Scope // no queue's name has a colon
	}
	return s.rename(queue)
}

// Send implements [driver.Sender].
func (s *Store) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	defer s.bell.Ring(s.lane(driver.Route{}, q.Name))
	query, args := Insert(s, driver.Route{}, q, batch)
	return s.write(ctx, ordinary, func(r runner) error {
		_, err := r.on.ExecContext(r.ctx, query, args...)
		return err
	})
}

// SendIn implements [driver.Outbox].
func (s *Store) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	switch tx.(type) {
	case *sql.Tx, *sqlx.Tx:
		query, args := Insert(s, r, q, batch)
		_, err := tx.(sqlx.ExecerContext).ExecContext(ctx, query, args...)
		return err
	}
	return fmt.Errorf("a %T is not a transaction that this store can send in; pass a *sql.Tx or a *sqlx.Tx, or on PostgreSQL a pgx.Tx", tx)
}

// Insert returns the statement that sends a batch.
func Insert(s *Store, r driver.Route, q driver.Queue, batch []driver.Outgoing) (query string, args []any) {
	const row = "(?, ?, ?, ?, ?, {now}, {now} + ?)"
	lane := s.lane(r, q.Name)
	for _, m := range batch {
		args = append(args, cmp.Or(m.ID, rand.Text()), lane, q.Name, int64(q.Retention/time.Second), blob(m.Body), millis(m.Delay))
	}
	query = "INSERT INTO qgen_messages (id, lane, queue, retention_seconds, body, sent_at, due_at) VALUES " + row + strings.Repeat(", "+row, len(batch)-1)
	if s.dialect.Notify != "" {
		query, args = fmt.Sprintf(s.dialect.Notify, query), append(args, lane)
	}
	return s.dialect.expand(query), args
}
