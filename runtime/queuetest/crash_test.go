package queuetest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// These tests give Crash correct and faulty handlers, and check which of its subtests fail. Each runs Crash in
// a child process, as a failing subtest would fail the test around it.

// A provider is a fake external system. It has one effect for each key, and one for each call without a key.
type provider struct {
	mu      sync.Mutex
	seen    map[string]bool
	effects int
}

func (p *provider) call(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key == "" || !p.seen[key] {
		p.seen[key] = true
		p.effects++
	}
}

// A service has the handlers under test as its methods. Their effects are rows in the table charges, and
// calls to the provider.
type service struct {
	pool     *sqlx.DB
	provider *provider
	seenKeys sync.Map
}

func (*service) failsOnce(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
	if d.Attempt == 1 {
		return errors.New("not yet")
	}
	return insert(ctx, tx, msg, d)
}

func (s *service) callsWithKey(ctx context.Context, msg order, d runtime.Delivery) error {
	s.provider.call(d.Key)
	return d.Commit(ctx, func(tx runtime.Tx) error { return insert(ctx, tx, msg, d) })
}

func (s *service) ticksWithKey(d runtime.Delivery) error {
	s.provider.call(d.Key)
	return nil
}

func (s *service) callsWithoutKey(context.Context, order, runtime.Delivery) error {
	s.provider.call("")
	return nil
}

func (s *service) callsWithID(_ context.Context, _ order, d runtime.Delivery) error {
	s.provider.call(d.ID)
	return nil
}

func (s *service) callsInTransaction(context.Context, runtime.Tx, order, runtime.Delivery) error {
	s.provider.call("")
	return nil
}

func (s *service) writesToPool(ctx context.Context, _ runtime.Tx, msg order, _ runtime.Delivery) error {
	_, err := s.pool.ExecContext(ctx, `INSERT INTO charges VALUES ($1)`, msg.ID)
	return err
}

func (s *service) remembersKeysInMemory(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
	if _, seen := s.seenKeys.LoadOrStore(d.Key, true); seen {
		return nil
	}
	return insert(ctx, tx, msg, d)
}

func (s *service) refusesASecondRun(_ context.Context, _ order, d runtime.Delivery) error {
	if s.provider.seen[d.Key] {
		return runtime.Permanent(errors.New("409: the key was used"))
	}
	s.provider.call(d.Key)
	return nil
}

func (s *service) commitsBeforeItsCall(ctx context.Context, _ order, d runtime.Delivery) error {
	if err := d.Commit(ctx, func(runtime.Tx) error { return nil }); err != nil {
		return err
	}
	s.provider.call(d.Key)
	return nil
}

func (*service) neverSucceeds(context.Context, order, runtime.Delivery) error {
	return errors.New("not written yet")
}

func (*service) batchSkipsTheRest(ctx context.Context, tx runtime.Tx, msgs []order, ds []runtime.Delivery) error {
	return insert(ctx, tx, msgs[0], ds[0])
}

// forEach returns a batch handler that calls handle for each message.
func forEach(handle testspec.Transactional) testspec.Batches {
	return func(ctx context.Context, tx runtime.Tx, msgs []order, ds []runtime.Delivery) error {
		for i, msg := range msgs {
			if err := handle(ctx, tx, msg, ds[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// A crashCase is a consumer, and what Crash must say about it.
type crashCase struct {
	consumer runtime.Consumer
	fails    string // the names of the subtests that must fail, with spaces between them
	says     string // a part of their output
}

// crashCases returns the cases by name, with handlers that work on s.
func crashCases(s *service) map[string]crashCase {
	charges := func(h testspec.Transactional) runtime.Consumer { return testspec.NewChargesConsumer(h) }
	emails := func(h testspec.External) runtime.Consumer { return testspec.NewEmailsConsumer(h) }
	batched := func(h testspec.Batches) runtime.Consumer { return testspec.NewBatchedConsumer(h) }
	const (
		afterEffect = "crash_after_the_effect"
		overtaken   = "a_copy_overtakes_a_paused_run"
	)

	return map[string]crashCase{
		// These handlers are correct.
		"transactional": {consumer: charges(insert)},
		"grouped":       {consumer: testspec.NewGroupedConsumer(testspec.Transactional(insert))},
		"flaky":         {consumer: charges(s.failsOnce)},
		"key":           {consumer: emails(s.callsWithKey)},
		"hold":          {consumer: testspec.NewPayoutsConsumer(testspec.External(s.callsWithoutKey))},
		"id":            {consumer: testspec.NewTicksConsumer(testspec.Ticks(s.ticksWithKey))},

		// These are not.
		"no_key":               {emails(s.callsWithoutKey), afterEffect + " " + overtaken, "was doubled"},
		"id_for_key":           {emails(s.callsWithID), overtaken, "was doubled"},
		"effect_elsewhere":     {charges(s.callsInTransaction), afterEffect, "was doubled"},
		"write_to_the_pool":    {charges(s.writesToPool), "no_fault", "writes outside its tx"},
		"set_in_memory":        {charges(s.remembersKeysInMemory), afterEffect, "was lost"},
		"refuses_a_second_run": {emails(s.refusesASecondRun), afterEffect + " " + overtaken, "cannot run again"},
		"commit_first":         {emails(s.commitsBeforeItsCall), "crash_before_the_ack", "was lost"},
		"never_succeeds":       {emails(s.neverSucceeds), "no_fault", "not written yet"},

		// These are batch handlers, of which the first two are correct.
		"batch":                   {consumer: batched(forEach(insert))},
		"batch_flaky":             {consumer: batched(forEach(s.failsOnce))},
		"batch_effect_elsewhere":  {batched(forEach(s.callsInTransaction)), afterEffect, "was doubled"},
		"batch_set_in_memory":     {batched(forEach(s.remembersKeysInMemory)), afterEffect, "was lost"},
		"batch_write_to_the_pool": {batched(forEach(s.writesToPool)), "no_fault", "writes outside its tx"},
		"batch_skips_the_rest":    {batched(s.batchSkipsTheRest), "one_message_in_each_call", "however its messages"},

		// This queue has no retries, so the doubled effect shows only if Crash redrives the message.
		"no_retry_to_show_it": {
			testspec.NewOnceConsumer(testspec.Transactional(s.callsInTransaction)), afterEffect, "was doubled",
		},
	}
}

// caseVariable is the environment variable that tells a child process which case to run.
const caseVariable = "QGEN_TEST_HANDLER"

// runCrash runs Crash on the named case. It is called in the child process.
func runCrash(t *testing.T, name string, open func(*testing.T) *queuetest.Queues) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := open(t)
		q.DB.MustExec(`DROP TABLE IF EXISTS charges; CREATE TABLE charges (id INTEGER)`)
		s := &service{pool: q.DB, provider: &provider{seen: map[string]bool{}}}

		consumer := crashCases(s)[name].consumer
		q.Consume(consumer)
		described := consumer.Describe(q.Config())
		ok(t, testspec.SendRaw(t.Context(), q, described.Queue.Name, `{"id":1}`))
		if described.Batched {
			ok(t, testspec.NewBatchedProducer(q).SendOrderBatch(t.Context(), []order{{ID: 2}, {ID: 3}}))
		}
		return q, func() int { return s.provider.effects + q.Count(`SELECT COUNT(*) FROM charges`) }
	})
}

func TestCrash(t *testing.T) {
	if name := os.Getenv(caseVariable); name != "" {
		runCrash(t, name, func(t *testing.T) *queuetest.Queues { return queuetest.New(t) })
		return
	}

	for name, c := range crashCases(new(service)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := expectFailures(t, "TestCrash", name, c.fails)
			if !strings.Contains(out, c.says) {
				t.Errorf("want a failure that says %q:\n%s", c.says, out)
			}
		})
	}
}

// On PostgreSQL, a write outside the transaction succeeds, and so a crash doubles it.
func TestCrashOnPostgres(t *testing.T) {
	if name := os.Getenv(caseVariable); name != "" {
		db, err := postgres.Open(t.Context(), testserver.Postgres(t))
		ok(t, err)
		defer func() { ok(t, db.Close()) }()
		runCrash(t, name, func(t *testing.T) *queuetest.Queues { return queuetest.On(t, db) })
		return
	}

	testserver.Need(t, "POSTGRES")
	expectFailures(t, t.Name(), "key", "")
	expectFailures(t, t.Name(), "write_to_the_pool", "crash_after_the_effect")
}

var failedSubtest = regexp.MustCompile(`--- FAIL: \w+/(\w+)`)

// expectFailures runs a test on the named case in a child process, and returns its output. Exactly the
// subtests in want must fail.
func expectFailures(t *testing.T, test, name, want string) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=1m", "-test.run", "^"+test+"$")
	cmd.Env = append(os.Environ(), caseVariable+"="+name, "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	out := string(output)

	var failed []string
	for _, match := range failedSubtest.FindAllStringSubmatch(out, -1) {
		failed = append(failed, match[1])
	}
	crashRan := strings.Contains(out, "/no_fault")
	exitCodeFits := (err == nil) == (want == "")
	if !crashRan || !exitCodeFits || !slices.Equal(failed, strings.Fields(want)) {
		t.Errorf("%s: %q failed, want %q:\n%s", name, failed, want, out)
	}
	return out
}
