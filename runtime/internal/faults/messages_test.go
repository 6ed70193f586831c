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
	database := u.Path[1:]
	admin.exec(
		"DROP DATABASE "+database,
		"CREATE DATABASE "+database+" ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0",
	)

	s := newService(t, "postgres", u.String())
	alerts := make(chan runtime.DeadLetter, 1)
	s.cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error {
		alerts <- d
		return nil
	}
	settings := noRetries()
	settings.MaxRetries = 1
	s.send("orders", append([]string{"odd"}, numbered("", 50)...)...)
	handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		if msg.ID == "odd" {
			return errors.New("5 € is too little")
		}
		return writeEffect(ctx, tx, msg, d)
	}

	s.run(transactional("orders", settings, handle))
	s.awaitCount("effects", 50)
	letter := await(t, alerts)
	equal(t, letter.Attempts, 2)
	equal(t, letter.LastError, `5 \u20ac is too little`)
	s.awaitCount("qgen_messages", 0)
}

func TestAMessageThatTheStoreRefusesHoldsUpNoOther(t *testing.T) {
	const refuse = " BEGIN SELECT RAISE(ABORT, 'not this one'); END"
	faults := map[string]struct{ setup, repair, logged string }{
		"its-dead-letter": {
			setup:  "CREATE TRIGGER fault BEFORE INSERT ON qgen_dead_letters" + refuse,
			repair: "DROP TRIGGER fault",
			logged: "cannot store a dead letter",
		},
		"its-ack": {
			setup: "CREATE TRIGGER fault BEFORE DELETE ON qgen_messages " +
				"WHEN CAST(OLD.body AS TEXT) LIKE '%odd%'" + refuse,
			repair: "DROP TRIGGER fault",
			logged: "cannot settle messages",
		},
		"a-missing-table": {
			setup:  "ALTER TABLE qgen_dead_letters RENAME TO away",
			repair: "ALTER TABLE away RENAME TO qgen_dead_letters",
			logged: "cannot store a dead letter",
		},
	}
	onEach(t, "its-dead-letter its-ack a-missing-table", func(t *testing.T, kind string) {
		s := newService(t, "sqlite", emptyDSN(t, "sqlite"))
		fault := faults[kind]
		s.cfg.Lease = 2 * time.Second
		s.exec(fault.setup)
		s.send("orders", numbered("odd", 12)...) // more than there are workers
		s.send("orders", numbered("", 50)...)
		handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			if strings.HasPrefix(msg.ID, "odd") {
				return runtime.Permanent(nil)
			}
			return writeEffect(ctx, tx, msg, d)
		}

		s.run(transactional("orders", noRetries(), handle))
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
			services[i] = newService(t, kind, dsn)
			brokers[i] = newService(t, "sqlite", emptyDSN(t, "sqlite"))
			services[i].cfg.Broker = brokers[i].db
			services[i].sendInTx("orders", numbered("", 30+i)...)
		}

		// A row of the first release names no broker, so the first relay to run takes it.
		services[0].exec(`INSERT INTO qgen_messages (id, lane, queue, retention_seconds, body, sent_at, due_at)
			VALUES ('old', 'outbox:', 'orders', 3600, '{}', 0, 0)`)

		services[0].run()
		services[0].awaitCount("qgen_messages", 31)
		services[1].run()
		services[0].awaitCount("qgen_messages", 0)
		equal(t, brokers[0].count("qgen_messages"), 31)
		equal(t, brokers[1].count("qgen_messages WHERE header IS NULL"), 31)
	})
}

func TestAnOutboxRowThatTheBrokerRejectsBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", emptyDSN(t, "sqlite"))
	broker := newService(t, "sqlite", emptyDSN(t, "sqlite"))
	broker.exec(`CREATE TRIGGER fault BEFORE INSERT ON qgen_messages WHEN CAST(NEW.body AS TEXT) LIKE '%odd%'
		BEGIN SELECT RAISE(ABORT, 'not this one'); END`)
	alerts := make(chan runtime.DeadLetter, 1)
	s.cfg.Broker = broker.db
	s.cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error {
		alerts <- d
		return nil
	}

	s.sendInTx("orders", "1", "odd", "2")
	s.run() // no process consumes the queue from this store
	letter := await(t, alerts)
	equal(t, letter.Queue, "orders")
	equal(t, string(letter.Reason), "undeliverable")
	equal(t, string(letter.Body), `{"id":"odd"}`)
	s.awaitCount("qgen_messages", 0)
	equal(t, broker.count("qgen_messages"), 2)
}
