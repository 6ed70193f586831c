package queue

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// leaseEnd is the time at which a lease ends. Both its arguments are the lease's length.
//
// Leases end up to a quarter late, each at its own time. That spreads the messages of a process that
// has crashed over the other processes.
const leaseEnd = "{now} + ? + seq % 128 * ? / 512"

// The parts from which an adapter builds the statement of a [Leaser].
const (
	// SetLease is the SET clause that leases a message.
	SetLease = " SET attempts = attempts + 1, receipt = ?, due_at = " + leaseEnd
	// IsDue is the condition for a message that may be leased.
	IsDue = "lane = ?{filter} AND due_at <= {now}"
	// WhereDue chooses the messages to lease, with their order and a limit.
	WhereDue = " WHERE " + IsDue + " ORDER BY due_at, seq LIMIT {limit}"
	// Columns are the columns of a leased message.
	Columns = "seq, id, queue, retention_seconds, body, attempts, sent_at, COALESCE(last_error, ''), header"
)

// A Leaser is a way to lease due messages, so that no two consumers get the same one.
type Leaser interface {
	// lease leases up to limit messages under a new receipt token, and returns them in any order.
	lease(ctx context.Context, s *subscription, token string, limit int) ([]*driver.Message, error)
}

// UpdateReturning is the [Leaser] for a database that has RETURNING. It is one statement, which
// holds [SetLease] and then [WhereDue], and returns [Columns].
type UpdateReturning string

func (query UpdateReturning) lease(
	ctx context.Context, s *subscription, token string, limit int,
) (msgs []*driver.Message, _ error) {
	err := s.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) (err error) {
		args := r.WithFreshPlan(token, s.leaseMillis, s.leaseMillis, s.lane, limit)
		msgs, err = queryMessages(r, s.filtered(string(query)), args, token)
		return err
	})
	return msgs, err
}

// SelectThenUpdate is the [Leaser] for a database without RETURNING. It is a query for [Columns] that
// chooses the rows that [WhereDue] would, and locks them. A second statement then leases those rows.
type SelectThenUpdate string

func (query SelectThenUpdate) lease(
	ctx context.Context, s *subscription, token string, limit int,
) (msgs []*driver.Message, _ error) {
	// The transaction is urgent, so that it does not wait for one of the slots that handlers use.
	err := s.db.Transact(ctx, sqldb.Urgent, func(r sqldb.Runner) (err error) {
		msgs, err = queryMessages(r, s.filtered(string(query)), r.WithFreshPlan(s.lane, limit), token)
		if err != nil || len(msgs) == 0 {
			return err
		}

		args := append(make([]any, 0, 3+len(msgs)), token, s.leaseMillis, s.leaseMillis)
		for _, m := range msgs {
			m.Attempt++ // The row was read before SetLease counted this attempt.
			args = append(args, receiptOf(m).seq)
		}
		return r.Exec(s.dialect.Update+SetLease+" WHERE seq IN "+sqldb.Placeholders(len(msgs)), args...)
	})
	return msgs, err
}

// A receipt identifies one delivery of a message.
type receipt struct {
	seq   int64  // the message's row
	token string // the value of the column receipt, which all messages of one fetch share

	delayed, cancellable bool // how the message was sent
}

func receiptOf(m *driver.Message) receipt { return m.Receipt.(receipt) }

// queryMessages runs a query for [Columns], and gives each message a receipt with the given token.
func queryMessages(r sqldb.Runner, query string, args []any, token string) ([]*driver.Message, error) {
	var row struct {
		driver.Message
		seq, retentionSeconds, sentAt int64
		header                        []byte
	}
	dest := []any{
		&row.seq, &row.ID, &row.Queue.Name, &row.retentionSeconds, &row.Body,
		&row.Attempt, &row.sentAt, &row.LastError, &row.header,
	}

	var msgs []*driver.Message
	err := r.Each(query, args, dest, func() {
		m := row.Message
		m.Queue.Retention = time.Duration(row.retentionSeconds) * time.Second
		m.Timestamp = time.UnixMilli(row.sentAt).UTC()
		var sent sentWith
		m.Header, sent = decodeHeader(row.header)
		m.FreeHandBack = true
		m.Receipt = receipt{seq: row.seq, token: token, delayed: sent.delay, cancellable: sent.cancelKey != ""}
		msgs = append(msgs, &m)
	})
	return msgs, err
}

// filtered replaces {filter} and {limit} in a query with those of the subscription.
func (s *subscription) filtered(query string) string {
	query = strings.Replace(query, "{filter}", s.filter, 1)
	return strings.Replace(query, "{limit}", cmp.Or(s.limit, "?"), 1)
}
