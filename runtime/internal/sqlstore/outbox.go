package sqlstore

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Outbox starts the lane of each scope's outbox. No queue's name has a colon.
const Outbox = "outbox:"

// brokerHeader names the broker that a row of the outbox is for. It is the first member of the
// row's header, so that a relay can select its rows with LIKE. It is not a lane of its own, since
// the programs of the first release would then leave the row where it is.
const brokerHeader = "qgen-broker"

// brokerPrefix returns how the header of a row for the given broker starts.
func brokerPrefix(broker string) string {
	return `{"` + brokerHeader + `":"` + hashOf(broker)[:16] + `"`
}

// forBroker returns the condition for the rows that a broker's relay takes.
func forBroker(broker string) string {
	const forAny = `header IS NULL OR header NOT LIKE '{"` + brokerHeader + `":%'`
	return `(` + forAny + ` OR header LIKE '` + brokerPrefix(broker) + `%')`
}

// encodeHeader returns the header column of a message that takes the given route.
func encodeHeader(r driver.Route, header map[string]string) any {
	var text string
	if len(header) > 0 {
		encoded, _ := json.Marshal(header) // strings always can be
		text = string(encoded)
	}
	switch hasBroker := r.Relay && r.Broker != ""; {
	case hasBroker && text != "":
		return brokerPrefix(r.Broker) + "," + strings.TrimPrefix(text, "{")
	case hasBroker:
		return brokerPrefix(r.Broker) + "}"
	case text != "":
		return text
	}
	return nil
}

func decodeHeader(text []byte) (header map[string]string) {
	if len(text) > 0 {
		_ = json.Unmarshal(text, &header) // a trace is not worth a message
	}
	delete(header, brokerHeader)
	if len(header) == 0 {
		return nil
	}
	return header
}

// BrokerID implements [driver.Identified].
func (s *Store) BrokerID() string { return s.brokerID }

// Outbox implements [driver.Outbox].
func (s *Store) Outbox(_ context.Context, scope string, lease time.Duration) (driver.Subscription, error) {
	return &subscription{Store: s, lane: Outbox + scope, lease: millis(lease)}, nil
}

// OutboxFor implements [driver.SharedOutbox].
func (s *Store) OutboxFor(_ context.Context, r driver.Route, lease time.Duration) (driver.Subscription, error) {
	filter := " AND " + forBroker(r.Broker)
	return &subscription{Store: s, lane: Outbox + r.Scope, filter: filter, lease: millis(lease)}, nil
}

// Stranded implements [driver.SharedOutbox].
func (s *Store) Stranded(ctx context.Context, route driver.Route, age time.Duration) (n int, _ error) {
	err := s.read(ctx, func(r runner) error {
		query := `SELECT COUNT(*) FROM qgen_messages WHERE lane = ? AND due_at < {now} - ? AND NOT `
		_, err := r.first(query+forBroker(route.Broker), r.dialect.anew(Outbox+route.Scope, millis(age)), &n)
		return err
	})
	return n, err
}

// QueuesToAlert implements [driver.SharedOutbox].
func (s *Store) QueuesToAlert(ctx context.Context, scope string, reason driver.Reason) (queues []string, _ error) {
	err := s.read(ctx, func(r runner) error {
		var queue string
		queues = nil
		return r.each(`SELECT DISTINCT queue FROM qgen_dead_letters WHERE scope = ? AND alert_at <= {now} AND reason = ?`,
			[]any{scope, string(reason)}, []any{&queue}, func() { queues = append(queues, queue) })
	})
	return queues, err
}
