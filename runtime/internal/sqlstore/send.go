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
	lane := s.lane(driver.Route{}, q.Name)
	defer s.bell.ring(lane)
	query, args := insertMessages(lane, q, batch)
	_, err := s.change(ctx, ordinary, query, args...)
	return err
}

// SendIn implements [driver.Outbox].
func (s *Store) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	query, args := insertMessages(s.lane(r, q.Name), q, batch)
	switch tx := tx.(type) {
	case *sql.Tx, *sqlx.Tx:
		_, err := tx.(sqlx.ExecerContext).ExecContext(ctx, s.dialect.expand(query), args...)
		return err
	}
	return fmt.Errorf("a %T is not a transaction that this store can send in; pass a *sql.Tx or a *sqlx.Tx", tx)
}

func insertMessages(lane string, q driver.Queue, batch []driver.Outgoing) (query string, args []any) {
	const row = "(?, ?, ?, ?, ?, {now}, {now} + ?)"
	for _, m := range batch {
		args = append(args, cmp.Or(m.ID, rand.Text()), lane, q.Name, int64(q.Retention/time.Second), blob(m.Body), millis(m.Delay))
	}
	return "INSERT INTO qgen_messages (id, lane, queue, retention_seconds, body, sent_at, due_at) VALUES " +
		row + strings.Repeat(", "+row, len(batch)-1), args
}
