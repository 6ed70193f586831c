package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A message is due when due_at has passed. Fetching moves due_at to the end of the lease and sets
// a new receipt, without which nothing can settle or extend it.
//
// Leases end up to a quarter late, each at its own time, so that the messages of a process that has
// crashed spread over the others.
const leaseEnd = "{now} + ? + seq % 128 * ? / 512"

// Parts of [Dialect.Lease], whose arguments are those of LeaseSet and then those of LeaseDue.
const (
	LeaseSet     = " SET attempts = attempts + 1, receipt = ?, due_at = " + leaseEnd
	LeaseDue     = " WHERE lane = ?{filter} AND due_at <= {now} ORDER BY due_at, seq LIMIT ?"
	LeaseColumns = "seq, id, queue, retention_seconds, body, attempts, sent_at, COALESCE(last_error, ''), header"
)

type subscription struct {
	*Store
	lane   string
	filter string // a further condition for its rows, which starts with AND
	lease  int64
	// backlog says that the last fetch was full, so the next need not look before it takes.
	backlog atomic.Bool
	taken   atomic.Pointer[time.Time] // when it last tried to lease messages
}

type receipt struct {
	seq   int64
	token string
}

// Subscribe implements [driver.Broker].
func (s *Store) Subscribe(_ context.Context, c driver.Consumer) (driver.Subscription, error) {
	s.slots.expect(c.Queue.Name)
	return &subscription{Store: s, lane: s.lane(driver.Route{}, c.Queue.Name), lease: millis(c.Lease)}, nil
}

func (s *subscription) Close() error { return nil }

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	// A look comes first, so that an idle consumer takes no lock, unless there is likely to be a message.
	for likely := s.backlog.Load(); ; {
		rung, poll := s.bell.Next(s.lane, s.dialect.Poll)
		var pause time.Duration
		likely = likely || s.isTimeToWrite()
		if !likely {
			var err error
			if pause, err = s.untilDue(ctx, poll); err != nil {
				return nil, err
			}
		}
		if pause <= 0 && ctx.Err() == nil {
			msgs, err := s.take(ctx, limit)
			if s.backlog.Store(len(msgs) == limit); len(msgs) > 0 || err != nil {
				return msgs, err
			}
			if !likely {
				pause = 5 * time.Millisecond // others are taking them
			}
		}
		select {
		case <-rung:
			likely = true
		case <-time.After(pause):
			likely = false
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// writeEvery is how often an idle consumer tries to lease messages without having seen one.
const writeEvery = 5 * time.Second

// isTimeToWrite reports whether an idle consumer should find out if its server still takes writes.
// After a failover, reading from the former primary goes on working, and shows no new message.
func (s *subscription) isTimeToWrite() bool {
	last := s.taken.Load()
	return !s.dialect.SingleWriter && (last == nil || time.Since(*last) > writeEvery)
}

// maxPollBytes bounds the bodies of one Poll, unless it has a single message. A Worker holds each
// body several times over, and has little memory.
const maxPollBytes = 1 << 20

// Poll implements [driver.Poller].
func (s *subscription) Poll(ctx context.Context, limit int) ([]*driver.Message, error) {
	var fitting int
	err := s.read(ctx, func(r runner) error {
		var size, total int
		fitting = 0
		query := s.filtered("SELECT LENGTH(body) FROM qgen_messages" + LeaseDue)
		return r.each(query, r.dialect.anew(s.lane, limit), []any{&size}, func() {
			total += size
			if fitting == 0 || total <= maxPollBytes {
				fitting++
			}
		})
	})
	if fitting == 0 || err != nil {
		return nil, err
	}
	return s.take(ctx, fitting)
}

// filtered puts the subscription's filter into a query.
func (s *subscription) filtered(query string) string {
	return strings.Replace(query, "{filter}", s.filter, 1)
}

// untilDue returns the time until the next message is due, or until the next poll.
func (s *subscription) untilDue(ctx context.Context, poll time.Duration) (time.Duration, error) {
	wait := millis(poll)
	err := s.read(ctx, func(r runner) error {
		query := s.filtered(`SELECT due_at - {now} FROM qgen_messages WHERE lane = ?{filter} ORDER BY due_at LIMIT 1`)
		_, err := r.first(query, r.dialect.anew(s.lane), &wait)
		return err
	})
	return min(fromMillis(wait), poll), err
}

func (s *subscription) take(ctx context.Context, limit int) (msgs []*driver.Message, err error) {
	if !s.dialect.SingleWriter { // cut short, the statement could lease messages that nobody hears of
		var cancel context.CancelFunc
		ctx, cancel = outlast(ctx, time.Second)
		defer cancel()
	}
	s.taken.Store(new(time.Now()))
	token := rand.Text()
	if s.dialect.Lease != "" {
		err = s.write(ctx, ordinary, func(r runner) error {
			msgs, err = r.messages(token, s.filtered(s.dialect.Lease), token, s.lease, s.lease, s.lane, limit)
			return err
		})
	} else {
		err = s.transact(ctx, s.ownTransaction(renewal), func(r runner) error {
			if msgs, err = r.messages(token, s.filtered(s.dialect.LockDue), s.lane, limit); err != nil || len(msgs) == 0 {
				return err
			}
			args := []any{token, s.lease, s.lease}
			for _, m := range msgs {
				m.Attempt++
				args = append(args, m.Receipt.(receipt).seq)
			}
			return r.exec(s.dialect.Update+LeaseSet+" WHERE seq IN "+Placeholders(len(msgs)), args...)
		})
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(msgs, func(a, b *driver.Message) int { return cmp.Compare(a.Receipt.(receipt).seq, b.Receipt.(receipt).seq) })
	return msgs, nil
}

// outlast returns a context that ends a while after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { stop(); cancel() }
}

// messages runs a query for LeaseColumns.
func (r runner) messages(token, query string, args ...any) (msgs []*driver.Message, err error) {
	var m driver.Message
	var seq, retention, sentAt int64
	var header []byte
	dest := []any{&seq, &m.ID, &m.Queue.Name, &retention, &m.Body, &m.Attempt, &sentAt, &m.LastError, &header}
	err = r.each(query, r.dialect.anew(args...), dest, func() {
		m := m
		m.Queue.Retention, m.Timestamp = time.Duration(retention)*time.Second, time.UnixMilli(sentAt).UTC()
		m.Header, m.FreeHandBack, m.Receipt = decodeHeader(header), true, receipt{seq, token}
		msgs = append(msgs, &m)
	})
	return msgs, err
}

func (s *subscription) Extend(ctx context.Context, msgs []*driver.Message) error {
	return s.write(ctx, renewal, func(r runner) error {
		return r.onReceipts(msgs, s.dialect.Update+" SET due_at = "+leaseEnd, s.lease, s.lease)
	})
}

func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	type outcome struct {
		action driver.Action
		delay  time.Duration
		error  string
	}
	groups := map[outcome][]*driver.Message{}
	for _, each := range settlements {
		o := outcome{each.Action, each.Delay, each.Error}
		groups[o] = append(groups[o], each.Message)
	}
	if len(groups[outcome{action: driver.Ack}]) < len(settlements) {
		defer s.bell.Ring(s.lane)
	}
	// A message that is being settled gets no more extensions, so this cannot wait behind handlers.
	return s.write(ctx, renewal, func(r runner) (err error) {
		again := s.dialect.Update + " SET receipt = NULL, due_at = {now} + ?, "
		for o, msgs := range groups {
			switch o.action {
			case driver.Ack:
				err = r.onReceipts(msgs, s.dialect.Delete)
			case driver.Retry:
				err = r.onReceipts(msgs, again+"last_error = ?", millis(o.delay), o.error)
			case driver.HandBack:
				err = r.onReceipts(msgs, again+"attempts = attempts - 1", millis(o.delay))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// onReceipts runs a statement on those of msgs that have not been fetched again since.
func (r runner) onReceipts(msgs []*driver.Message, statement string, args ...any) error {
	byToken := map[string][]any{}
	for _, m := range msgs {
		receipt := m.Receipt.(receipt)
		byToken[receipt.token] = append(byToken[receipt.token], receipt.seq)
	}
	for token, all := range byToken {
		for seqs := range slices.Chunk(all, r.dialect.maxList()) {
			if err := r.exec(statement+" WHERE receipt = ? AND seq IN "+Placeholders(len(seqs)), r.dialect.anew(slices.Concat(args, []any{token}, seqs)...)...); err != nil {
				return err
			}
		}
	}
	return nil
}
