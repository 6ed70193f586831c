package faults_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
)

func TestAnErrorTextThatTheDatabaseCannotStoreStopsNothing(t *testing.T) {
	t.Parallel()
	admin := newService(t, "postgres", testserver.Postgres(t))
	u, err := url.Parse(testserver.PostgresDatabase(t))
	ok(t, err)
	admin.exec("DROP DATABASE "+u.Path[1:], "CREATE DATABASE "+u.Path[1:]+" ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0")

	s := newService(t, "postgres", u.String())
	alerts := make(chan runtime.DeadLetter, 1)
	s.cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error { alerts <- d; return nil }
	settings := noRetries()
	settings.MaxRetries = 1
	s.send("orders", append([]string{"odd"}, numbered("", 50)...)...)
	s.run(transactional("orders", settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		if msg.ID == "odd" {
			return errors.New("5 € is too little")
		}
		return record(ctx, tx, msg, d)
	}))
	s.awaitCount("effects", 50)
	letter := await(t, alerts)
	equal(t, []any{letter.Attempts, letter.LastError}, []any{2, `5 \u20ac is too little`})
	s.awaitCount("qgen_messages", 0)
}

func TestAMessageThatTheStoreRefusesHoldsUpNoOther(t *testing.T) {
	const refuse = " BEGIN SELECT RAISE(ABORT, 'not this one'); END"
	faults := map[string]struct{ setup, repair, logged string }{
		"its-dead-letter": {
			"CREATE TRIGGER fault BEFORE INSERT ON qgen_dead_letters" + refuse, "DROP TRIGGER fault", "cannot store a dead letter",
		},
		"its-ack": {
			"CREATE TRIGGER fault BEFORE DELETE ON qgen_messages WHEN CAST(OLD.body AS TEXT) LIKE '%odd%'" + refuse,
			"DROP TRIGGER fault", "cannot settle messages",
		},
		"a-missing-table": {
			"ALTER TABLE qgen_dead_letters RENAME TO away", "ALTER TABLE away RENAME TO qgen_dead_letters", "cannot store a dead letter",
		},
	}
	onEach(t, "its-dead-letter its-ack a-missing-table", func(t *testing.T, kind string) {
		s, fault := newService(t, "sqlite", emptyDSN(t, "sqlite")), faults[kind]
		s.cfg.Lease = 2 * time.Second
		s.exec(fault.setup)
		s.send("orders", numbered("odd", 12)...) // more than there are workers
		s.send("orders", numbered("", 50)...)
		s.run(transactional("orders", noRetries(), func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			if strings.HasPrefix(msg.ID, "odd") {
				return runtime.Permanent(nil)
			}
			return record(ctx, tx, msg, d)
		}))
		s.awaitCount("effects", 50)
		s.awaitCount("qgen_messages", 12)
		s.awaitLog(`level=ERROR msg="` + fault.logged)
		s.exec(fault.repair)
		s.awaitCount("qgen_messages", 0)
		equal(t, s.count("qgen_dead_letters WHERE reason = 'permanent'"), 12)
	})
}

func TestAnOutboxRowReachesOnlyItsOwnBroker(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		dsn := emptyDSN(t, kind)
		var services, brokers [2]*service
		for i := range services {
			services[i], brokers[i] = newService(t, kind, dsn), newService(t, "sqlite", emptyDSN(t, "sqlite"))
			services[i].cfg.Broker = brokers[i].db
			services[i].sendInTx("orders", numbered("", 30+i)...)
		}
		// The first release wrote no broker into a row.
		services[0].exec(`INSERT INTO qgen_messages (id, lane, queue, retention_seconds, body, sent_at, due_at)
			VALUES ('old', 'outbox:', 'orders', 3600, '{}', 0, 0)`)
		services[0].run()
		services[0].awaitCount("qgen_messages", 31)
		services[1].run()
		services[0].awaitCount("qgen_messages", 0)
		equal(t, []int{brokers[0].count("qgen_messages"), brokers[1].count("qgen_messages WHERE header IS NULL")}, []int{31, 31})
	})
}

func TestAnOutboxRowThatTheBrokerRejectsBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	s, broker := newService(t, "sqlite", emptyDSN(t, "sqlite")), newService(t, "sqlite", emptyDSN(t, "sqlite"))
	broker.exec(`CREATE TRIGGER fault BEFORE INSERT ON qgen_messages WHEN CAST(NEW.body AS TEXT) LIKE '%odd%'
		BEGIN SELECT RAISE(ABORT, 'not this one'); END`)
	alerts := make(chan runtime.DeadLetter, 1)
	s.cfg.Broker = broker.db
	s.cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error { alerts <- d; return nil }
	s.sendInTx("orders", "1", "odd", "2")
	s.run() // no process consumes the queue from this store
	letter := await(t, alerts)
	equal(t, []string{letter.Queue, string(letter.Reason), string(letter.Body)}, []string{"orders", "undeliverable", `{"id":"odd"}`})
	s.awaitCount("qgen_messages", 0)
	equal(t, broker.count("qgen_messages"), 2)
}
