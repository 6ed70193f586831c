package acceptance

import (
	"bufio"
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var sends = flag.Int("payments", 5000, "how many payments are sent, a multiple of 200; the full run has 20000")

var ok = storetest.OK

func TestSQLite(t *testing.T) {
	run(t, Setup{Store: "sqlite", DSN: filepath.Join(t.TempDir(), "shop.db")}, 2)
}

func TestPostgres(t *testing.T) { run(t, Setup{Store: "postgres", DSN: testserver.Postgres(t)}, 3) }

func TestMySQL(t *testing.T) { run(t, Setup{Store: "mysql", DSN: testserver.MySQL(t)}, 3) }

func TestJetStreamWithPostgres(t *testing.T) {
	setup := Setup{Store: "postgres", DSN: testserver.Postgres(t)}
	setup.NATS, setup.Prefix = testserver.NATS(t)
	run(t, setup, 3)
}

// inStreams returns the number of messages in the JetStream streams of the given queues, or 0 if a setup has none.
func inStreams(t *testing.T, setup Setup, queues ...string) (n int) {
	if setup.NATS == "" {
		return 0
	}

	conn, err := nats.Connect(setup.NATS)
	ok(t, err)
	defer conn.Close()

	js, err := jetstream.New(conn)
	ok(t, err)
	for _, queue := range queues {
		stream, err := js.Stream(t.Context(), "qgen-"+setup.Prefix+queue)
		ok(t, err)
		n += int(stream.CachedInfo().State.Msgs)
	}
	return n
}

// workload returns the messages to send. Every ninth order is there twice, close enough for the copies to race.
func workload(orders int) (msgs []payments.ChargeRequested) {
	random := rand.New(rand.NewPCG(1, 2))
	for id := range int64(orders) {
		msg := payments.ChargeRequested{OrderID: id, Amount: id + 1}
		msgs = append(msgs, msg)
		if id%9 != 0 {
			continue
		}

		// Add the duplicate, and swap it with one of the last 200 messages.
		msgs = append(msgs, msg)
		last := len(msgs) - 1
		other := max(last-random.IntN(200), 0)
		msgs[last], msgs[other] = msgs[other], msgs[last]
	}
	return msgs
}

// run sends the workload to the given number of consumer processes, and expects one charge for each order.
func run(t *testing.T, setup Setup, processes int) {
	if *sends <= 0 || *sends%200 != 0 {
		t.Fatalf("-payments is %d, and must be a positive multiple of 200", *sends)
	}
	orders := *sends * 9 / 10 // the others are duplicates

	ctx := t.Context()
	cfg, db, closeAll, err := setup.Open(ctx)
	ok(t, err)
	defer func() { ok(t, closeAll()) }()

	db.MustExecContext(ctx, `CREATE TABLE charges (order_id BIGINT, amount BIGINT, process BIGINT)`)
	count := func(query string) (n int) {
		ok(t, db.GetContext(ctx, &n, "SELECT "+query))
		return n
	}

	worker := storetest.Build(t, "./worker")
	var stops []func() int
	for range processes {
		stops = append(stops, start(t, worker, setup))
	}

	msgs := workload(orders)
	ok(t, payments.NewPaymentsProducer(cfg.Broker).SendChargeRequestedBatch(ctx, msgs))
	storetest.Eventually(t, "the queue is empty", func() bool {
		inDatabase := count("COUNT(*) FROM (SELECT 1 FROM qgen_messages LIMIT 1) AS some_left")
		return inDatabase+inStreams(t, setup, "payments") == 0
	})

	failures := 0
	for _, stop := range stops {
		failures += stop()
	}

	t.Logf("%d sends, %d planned failures", len(msgs), failures)
	if len(msgs) != *sends || failures < orders/20 {
		t.Errorf("want %d sends and at least %d failures", *sends, orders/20)
	}
	for query, want := range map[string]int{
		"COUNT(*) FROM charges": orders,
		"COUNT(DISTINCT order_id) FROM charges WHERE amount = order_id + 1": orders,
		"COUNT(DISTINCT process) FROM charges":                              processes,
		"COUNT(*) FROM qgen_processed_messages":                             orders,
		"COUNT(*) FROM qgen_dead_letters":                                   0,
	} {
		if got := count(query); got != want {
			t.Errorf("%s: got %d, want %d", query, got, want)
		}
	}
}

// start starts a consumer process, and waits until it has connected. The function stop ends it, and returns how many
// attempts it failed on purpose.
func start(t *testing.T, worker string, setup Setup) (stop func() int) {
	arg, err := json.Marshal(setup)
	ok(t, err)

	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), worker, string(arg))
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	ok(t, err)
	pipe, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	stdout := bufio.NewReader(pipe)
	if _, err := stdout.ReadString('\n'); err != nil {
		t.Fatalf("a worker did not start: %v: %s", cmd.Wait(), &stderr)
	}

	return func() int {
		ok(t, stdin.Close())
		failures, err := io.ReadAll(stdout)
		ok(t, err)
		err = cmd.Wait()
		for line := range strings.Lines(stderr.String()) {
			if !strings.Contains(line, "planned failure") {
				t.Errorf("the worker logged: %s", line)
			}
		}
		ok(t, err)
		n, err := strconv.Atoi(strings.TrimSpace(string(failures)))
		ok(t, err)
		return n
	}
}
