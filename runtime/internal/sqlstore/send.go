package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// lane returns what readers select a message by: its queue's name, or its scope's outbox.
func (s *Store) lane(r driver.Route, queue string) string {
	if r.Relay {
		return Outbox + r.Scope
	}
	return s.rename(queue)
}

// Send implements [driver.Sender].
func (s *Store) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	defer s.bell.Ring(s.lane(driver.Route{}, q.Name))
	return s.write(ctx, ordinary, func(r runner) error {
		return insert(r.ctx, s, r.on.ExecContext, driver.Route{}, q, batch)
	})
}

// SendIn implements [driver.Outbox].
func (s *Store) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	switch tx.(type) {
	case *sql.Tx, *sqlx.Tx:
		return InsertIn(ctx, s, tx.(sqlx.ExecerContext).ExecContext, r, q, batch)
	}
	return fmt.Errorf("a %T is not a transaction that this store can send in; pass a *sql.Tx or a *sqlx.Tx, or on PostgreSQL a pgx.Tx", tx)
}

// InsertIn sends a batch with exec, which belongs to a transaction of the application's own.
func InsertIn[R any](ctx context.Context, s *Store, exec func(context.Context, string, ...any) (R, error),
	r driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	err := insert(ctx, s, exec, r, q, batch)
	if s.causeOf(err) == ReadOnly {
		s.dropConnections()
		// The caller's own connection is in use until it has rolled back, and would be lent out first again.
		if !s.dropsLater.Swap(true) {
			time.AfterFunc(20*time.Millisecond, func() {
				s.dropConnections()
				s.dropsLater.Store(false)
			})
		}
	}
	return s.explain(err)
}

// insert sends a batch with exec.
func insert[R any](ctx context.Context, s *Store, exec func(context.Context, string, ...any) (R, error),
	r driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	if err := r.Check(q); err != nil {
		return err
	}
	const row = "(?, ?, ?, ?, ?, ?, {now}, {now} + ?)"
	lane, rows := s.lane(r, q.Name), max(len(batch), 1)
	if s.dialect.Collects {
		rows = MaxList / strings.Count(row, "?")
	}
	for part := range slices.Chunk(batch, rows) {
		var args []any
		for _, m := range part {
			args = append(args, cmp.Or(m.ID, rand.Text()), lane, q.Name, int64(q.Retention/time.Second),
				encodeHeader(r, m.Header), blob(m.Body), millis(m.Delay))
		}
		// The table's name is qualified, as the transaction's owner may have changed its search path.
		query := "INSERT INTO {qualifier}qgen_messages " +
			"(id, lane, queue, retention_seconds, header, body, sent_at, due_at) VALUES " +
			row + strings.Repeat(", "+row, len(part)-1)
		if s.dialect.Notify != "" {
			query, args = fmt.Sprintf(s.dialect.Notify, query), append(args, lane)
		}
		if _, err := exec(ctx, s.dialect.expand(query), args...); err != nil {
			return err
		}
	}
	return nil
}
