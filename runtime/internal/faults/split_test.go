package faults_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/admin"
)

const splitReport = "cannot receive every message"

// splitBetween returns the services that the status names for the only queue.
func (s *service) splitBetween() []string {
	client, err := admin.New(s.db)
	ok(s.t, err)
	queues, err := client.Status(s.t.Context())
	ok(s.t, err)
	equal(s.t, len(queues), 1)
	return queues[0].SplitBetween
}

func TestTwoServicesOnOneQueueAreReported(t *testing.T) {
	const kinds = "sqlite postgres mysql sqlite,scope sqlite,own-store sqlite,own-store,jetstream"
	onEach(t, kinds, func(t *testing.T, traits string) {
		kind, _, _ := strings.Cut(traits, ",")
		dsn := emptyDSN(t, kind)
		first := newService(t, kind, dsn)
		if strings.Contains(traits, "jetstream") {
			first.useJetStream()
		}
		second := newService(t, kind, dsn)
		if strings.Contains(traits, "own-store") {
			second = newService(t, kind, emptyDSN(t, kind))
			second.cfg.Broker = first.cfg.Broker
		}
		const program = "github.com/qgen-go/qgen/runtime/internal/faults.test"
		want := []string{"email", program}
		second.cfg.Service = "email"
		if strings.Contains(traits, "scope") {
			second.cfg.Service, second.cfg.Scope = "", "email"
			want = []string{program, program + " in scope email"}
		}
		reports := make(chan error, 10)
		second.cfg.OnError = func(_ context.Context, err error) { reports <- err }

		consumer := transactional("orders", noRetries(), writeEffect)
		first.run(consumer)
		first.awaitCount("qgen_services", 1)
		stop := second.run(consumer)
		report := await(t, reports)
		wantError(t, report, `shares the queue with ["`+program+`"]`)
		wantError(t, report, "publish to a topic")
		equal(t, second.splitBetween(), want)

		stop()
		equal(t, len(reports), 0)
		equal(t, second.splitBetween(), []string(nil))
	})
}

func TestReplicasAndSuccessorsAreNotReported(t *testing.T) {
	onEach(t, "sqlite jetstream", func(t *testing.T, broker string) {
		s := newService(t, "sqlite", emptyDSN(t, "sqlite"))
		if broker == "jetstream" {
			s.useJetStream()
		}
		// start returns once the process has written its record.
		start := func() (stop func()) {
			s.exec("UPDATE qgen_services SET seen_at = seen_at - 60000")
			var before int64
			_ = s.db.Pool().GetContext(t.Context(), &before, "SELECT MAX(seen_at) FROM qgen_services")
			stop = s.run(transactional("orders", noRetries(), writeEffect))
			s.awaitCount(fmt.Sprint("qgen_services WHERE seen_at > ", before), 1)
			return stop
		}
		stopOld, stopNew := start(), start()
		s.send("orders", numbered("a", 20)...)
		s.awaitCount("effects", 20)
		stopOld()
		stopNew()

		s.cfg.Service = "successor"
		start()
		s.send("orders", numbered("b", 20)...)
		s.awaitCount("effects", 40)
		equal(t, strings.Contains(s.log.text(), splitReport), false)
		equal(t, s.splitBetween(), []string(nil))
	})
}
