package queue

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// leaseEnd is the time at which a lease ends. Its arguments are those of [subscription.leaseEndArgs].
//
// Leases end up to a quarter late, at different times. That spreads the messages of a process that
// has crashed over the other processes.
const leaseEnd = "{now} + ? + (seq - seq % ?) % 128 * ? / 512"

// bulkRun is how many neighbouring rows of a large batch have leases that end together. Their entries are then
// neighbours in the index too, which makes them cheaper to write. It is odd, so that [leaseEnd] uses all 128 times.
const bulkRun = 63

// leaseEndArgs returns the arguments of [leaseEnd], for a statement on up to count messages.
func (s *subscription) leaseEndArgs(count int) []any {
	run := 1
	if count > driver.MaxBatchCount {
		run = bulkRun
	}
	return []any{s.leaseMillis, run, s.leaseMillis}
}

// setLeaseArgs returns the arguments of [SetLease].
func (s *subscription) setLeaseArgs(token string, count int) []any {
	return append([]any{token}, s.leaseEndArgs(count)...)
}

// The parts from which an adapter builds the statement of a [Leaser].
const (
	// SetLease is the SET clause that leases a message.
	SetLease = " SET attempts = attempts + 1, receipt = ?, due_at = " + leaseEnd
	// IsDue is the condition for a message that may be leased.
	IsDue = "lane = ?{filter} AND due_at <= {now}"
	// IsDueFrom is like IsDue, and leaves out the messages before a position in the lane.
	IsDueFrom = IsDue + " AND (due_at, seq) >= (?, ?)"
	// WhereDue chooses the messages to lease, with their order and a limit.
	WhereDue = " WHERE " + IsDue + inOrderUpToLimit
	// Columns are the columns of a leased message.
	Columns = columnsBeforeBody + ", body, " + columnsAfterBody

	inOrderUpToLimit  = " ORDER BY due_at, seq LIMIT ?"
	columnsBeforeBody = "seq, id, queue, retention_seconds"
	columnsAfterBody  = "attempts, sent_at, COALESCE(last_error, ''), header"
)

// A Leaser is a way to lease due messages, so that no two consumers get the same one.
type Leaser interface {
	// lease leases up to limit messages under a new receipt token, and returns them in any order.
	lease(ctx context.Context, s *subscription, token string, limit int) ([]*driver.Message, error)
}

// UpdateReturning is the [Leaser] that needs only one statement. That holds [SetLease], [IsDue] and a limit, and
// returns [Columns]. For a [driver.BulkBroker], it must keep within [driver.MaxBulkBytes].
type UpdateReturning string

func (query UpdateReturning) lease(
	ctx context.Context, s *subscription, token string, limit int,
) (msgs []*driver.Message, _ error) {
	err := s.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		var row messageRow
		args := append(r.WithFreshPlan(s.setLeaseArgs(token, limit)...), s.lane)
		if s.dialect.FindFirstDue != "" {
			from := s.bookmarks.position(nearMark)
			args = append(args, from.dueAt, from.seq)
		}
		args = append(args, limit)
		msgs = nil
		onRow := func() { msgs = append(msgs, row.message(token)) }
		return r.Each(s.filtered(string(query)), args, row.columns(), onRow)
	})
	return msgs, err
}

// SelectThenUpdate is the [Leaser] that reads the due messages in a transaction, and then leases as many as fit in
// [driver.MaxBulkBytes].
type SelectThenUpdate struct {
	// From is the end of a query, from FROM on. It chooses the rows that [WhereDue] would, and locks them.
	From string
	// Priority is that of the transaction.
	Priority sqldb.Priority
}

func (l SelectThenUpdate) lease(
	ctx context.Context, s *subscription, token string, limit int,
) (msgs []*driver.Message, _ error) {
	err := s.db.Transact(ctx, l.Priority, func(r sqldb.Runner) (err error) {
		msgs, err = l.readDue(r, s, token, limit)
		if err != nil {
			return err
		}
		for _, m := range msgs {
			m.Attempt++ // The row was read before SetLease counted this attempt.
		}
		return s.dialect.execOnRows(r, s.dialect.Update+SetLease, seqsOf(msgs), s.setLeaseArgs(token, limit)...)
	})
	return msgs, err
}

// readDue returns the due messages that fit in [driver.MaxBulkBytes], and at least one if any is due.
//
// The query returns only the size of a body that is larger than its share of those bytes. A second query reads
// such a body once it is known to fit.
func (l SelectThenUpdate) readDue(r sqldb.Runner, s *subscription, token string, limit int) ([]*driver.Message, error) {
	const query = "SELECT " + columnsBeforeBody + ", CASE WHEN LENGTH(body) <= ? THEN body END, " + columnsAfterBody +
		", LENGTH(body) "
	share := driver.MaxBulkBytes / limit

	var msgs, large []*driver.Message
	var row messageRow
	var size, total int
	args := r.WithFreshPlan(share, s.lane, limit)
	err := r.Each(s.filtered(query+l.From), args, append(row.columns(), &size), func() {
		total += size
		if len(msgs) > 0 && total > driver.MaxBulkBytes {
			return
		}
		m := row.message(token)
		msgs = append(msgs, m)
		if size > share {
			large = append(large, m)
		}
	})
	if err != nil {
		return nil, err
	}
	return msgs, readBodies(r, large)
}

// readBodies sets the bodies of messages whose rows are locked.
func readBodies(r sqldb.Runner, msgs []*driver.Message) error {
	for part := range slices.Chunk(msgs, r.Dialect.MaxList()) {
		query := "SELECT seq, body FROM qgen_messages WHERE seq IN " + sqldb.Placeholders(len(part))
		bodies := map[int64][]byte{}
		var seq int64
		var body []byte
		err := r.Each(query, sqldb.Args(seqsOf(part)), []any{&seq, &body}, func() { bodies[seq] = body })
		if err != nil {
			return err
		}
		for _, m := range part {
			m.Body = bodies[receiptOf(m).seq]
		}
	}
	return nil
}

// fittingCount returns how many messages of the average size of msgs are needed to pass [driver.MaxBulkBytes].
func fittingCount(msgs []*driver.Message) int {
	total := 0
	for _, m := range msgs {
		total += len(m.Body)
	}
	return driver.MaxBulkBytes/max(total/len(msgs), 1) + 1
}

// A receipt identifies one delivery of a message.
type receipt struct {
	seq   int64  // the message's row
	token string // the value of the column receipt, which all messages of one fetch share

	delayed, cancellable bool // how the message was sent
}

// newToken returns the token for one fetch. It has 65 random bits, and is no longer because each leased row grows by
// its length, which splits full pages.
func newToken() string { return rand.Text()[:13] }

func receiptOf(m *driver.Message) receipt { return m.Receipt.(receipt) }

func seqsOf(msgs []*driver.Message) []int64 {
	seqs := make([]int64, len(msgs))
	for i, m := range msgs {
		seqs[i] = receiptOf(m).seq
	}
	return seqs
}

// A messageRow is what a row of [Columns] is scanned into.
type messageRow struct {
	driver.Message
	seq, retentionSeconds, attempts, sentAt int64
	header                                  []byte
}

func (row *messageRow) columns() []any {
	return []any{
		&row.seq, &row.ID, &row.Queue.Name, &row.retentionSeconds, &row.Body,
		&row.attempts, &row.sentAt, &row.LastError, &row.header,
	}
}

// message returns the row that was scanned last, as a delivery with the given token.
func (row *messageRow) message(token string) *driver.Message {
	m := row.Message
	m.Attempt = int(row.attempts)
	m.Queue.Retention = time.Duration(row.retentionSeconds) * time.Second
	m.Timestamp = time.UnixMilli(row.sentAt).UTC()
	var sent sentWith
	m.Header, sent = decodeHeader(row.header)
	m.FreeHandBack = true
	m.Receipt = receipt{seq: row.seq, token: token, delayed: sent.delay, cancellable: sent.cancelKey != ""}
	return &m
}

// filtered replaces {filter} in a query with the subscription's.
func (s *subscription) filtered(query string) string {
	return strings.Replace(query, "{filter}", s.filter, 1)
}
