package faults_test

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

func (s *service) sendDelayed(when runtime.SendOption, id string) {
	s.t.Helper()
	options := []runtime.SendOption{when}
	ok(s.t, runtime.Send(s.t.Context(), s.cfg, queueNamed("orders"), orderMessage, order{id}, options))
}

// passDays moves the times in the tables back, which is the same as moving the database's clock on.
func (s *service) passDays(days int) {
	s.t.Helper()
	back := func(table string, columns ...string) {
		for _, column := range columns {
			query := "UPDATE " + table + " SET " + column + " = " + column + " - ? WHERE " + column + " > 0"
			_, err := s.db.Pool().ExecContext(s.t.Context(), s.db.Pool().Rebind(query), int64(days)*86_400_000)
			ok(s.t, err)
		}
	}
	back("qgen_messages", "sent_at", "due_at")
	back("qgen_processed_messages", "updated_at")
	back("qgen_waits", "started_at", "ended_at")
	back("qgen_pauses", "started_at", "ends_at")
}

// keepingClaims returns a consumer of orders that keeps its claims for a day, once the order 1 has had its effect.
func (s *service) keepingClaims() runtime.Consumer {
	settings := noRetries()
	settings.KeepClaims = 24 * time.Hour
	consumer := transactional("orders", settings, writeEffect)
	stop := s.run(consumer)
	s.send("orders", "1")
	s.awaitCount("effects", 1)
	stop()
	return consumer
}

func (s *service) wantClaimsAfterMaintain(consumer runtime.Consumer, want int) {
	s.t.Helper()
	ok(s.t, runtime.Maintain(s.t.Context(), s.cfg, consumer))
	equal(s.t, s.count("qgen_processed_messages"), want)
}

func TestADuplicateBehindALongDelayIsRecognized(t *testing.T) {
	const kinds = "sqlite postgres mysql sqlite,jetstream postgres,jetstream mysql,jetstream"
	onEach(t, kinds, func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		consumer := s.keepingClaims()
		s.sendDelayed(runtime.Delay(200*24*time.Hour), "1")
		s.sendDelayed(runtime.At(time.Now().AddDate(0, 0, 201)), "2")

		s.passDays(199)
		s.wantClaimsAfterMaintain(consumer, 1)
		equal(t, s.count("qgen_messages"), 2)
		s.passDays(3)
		s.wantClaimsAfterMaintain(consumer, 1) // With JetStream, this relays both messages and then sweeps.

		stop := s.run(consumer)
		s.awaitCount("effects WHERE label = '2'", 1)
		s.awaitCount("qgen_messages", 0)
		stop()
		equal(t, s.count("effects"), 2)
		s.passDays(2)
		s.wantClaimsAfterMaintain(consumer, 0)
		equal(t, s.count("qgen_waits"), 0)
	})
}

func TestAClaimOutlastsAPause(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		consumer := s.keepingClaims()
		tables, _ := sqlstore.TablesOf(s.db)
		_, err := tables.Pauses.Pause(t.Context(), "", "orders", "")
		ok(t, err)
		s.passDays(10)
		s.wantClaimsAfterMaintain(consumer, 1)

		_, err = tables.Pauses.End(t.Context(), "", "orders", driver.PausedByOperator)
		ok(t, err)
		s.wantClaimsAfterMaintain(consumer, 1)
		s.passDays(2)
		s.wantClaimsAfterMaintain(consumer, 0)
	})
}

// The retention of these queues is an hour, and an older server can hold no delayed message at all.
func TestAConfigKeepsWhatJetStreamCannotHold(t *testing.T) {
	t.Parallel()
	s := serviceOfKind(t, "sqlite,jetstream")
	orders := driver.Queue{Name: "orders", Retention: time.Hour}
	limit := s.cfg.Broker.(driver.DelayLimiter).DelayLimit(t.Context(), orders)
	s.sendDelayed(runtime.Delay(limit), "in the stream")
	equal(t, s.count("qgen_messages"), 0)
	s.sendDelayed(runtime.Delay(limit+time.Millisecond), "in the outbox")
	equal(t, s.count("qgen_messages"), 1)

	options := []runtime.SendOption{runtime.Delay(time.Hour)}
	err := runtime.Send(t.Context(), s.cfg.Broker, queueNamed("orders"), orderMessage, order{"bare"}, options)
	wantError(t, err, "through a runtime.Config that has a Store")
}

func TestTheDatabaseDecidesWhetherATimeIsTooFarAhead(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		sendAt := func(ctx context.Context, sender runtime.Sender, at time.Time) error {
			options := []runtime.SendOption{runtime.At(at)}
			return runtime.Send(ctx, sender, queueNamed("orders"), orderMessage, order{"1"}, options)
		}
		tx := s.db.Pool().MustBegin()
		wantError(t, sendAt(t.Context(), s.cfg.Sender(tx), time.Now().AddDate(0, 0, 367)), "more than 366 days ahead")
		ok(t, tx.Commit())
		wantError(t, sendAt(t.Context(), s.cfg, time.Unix(1<<60, 0)), "more than 366 days ahead")
		ok(t, sendAt(t.Context(), s.cfg, time.Unix(-1<<60, 0)))
		equal(t, s.count("qgen_messages WHERE due_at = sent_at"), 1)
	})
}
