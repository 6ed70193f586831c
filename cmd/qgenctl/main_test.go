package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/qgen-go/qgen/cmd/internal/clitest"
	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"qgenctl": main}) }

func TestScripts(t *testing.T) {
	spec, err := os.ReadFile("../../golden/shop/queues.yaml")
	ok(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("QGEN_DB", "shop.db")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.WriteFile(filepath.Join(env.WorkDir, "queues.yaml"), spec, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exit":    clitest.Exit("qgenctl"),
			"sql":     runSQL,
			"consume": consume,
			"inbox":   useInbox,
		},
	})
}

func TestServers(t *testing.T) {
	servers := map[string]func(testing.TB) string{"postgres": testserver.Postgres, "mysql": testserver.MySQL}
	for name, newDatabase := range servers {
		t.Run(name, func(t *testing.T) {
			dsn := newDatabase(t)
			testscript.Run(t, testscript.Params{
				Dir: "testdata/server",
				Setup: func(env *testscript.Env) error {
					env.Setenv("QGEN_DB", dsn)
					env.Setenv("GORACE", "atexit_sleep_ms=0")
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"exit": clitest.Exit("qgenctl")},
			})
		})
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runSQL is the script command "sql STATEMENT [VARIABLE]". It stores the single value of a query in the variable.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs("shop.db"))
	ts.Check(err)
	defer func() { ts.Check(db.Close()) }()
	if len(args) == 1 {
		_, err = db.Exec(args[0])
	} else {
		var value string
		err = db.QueryRow(args[0]).Scan(&value)
		ts.Setenv(args[1], value)
	}
	ts.Check(err)
}

// A service is a set of handlers that return err for every message, and record the keys that they are called for.
type service struct {
	err  error
	keys chan string
}

func (s service) HandleChargeRequested(
	_ context.Context, _ runtime.Tx, _ shop.ChargeRequested, d runtime.Delivery,
) error {
	s.keys <- d.Key
	return s.err
}

func (s service) HandlePayoutRequested(_ context.Context, _ shop.PayoutRequested, d runtime.Delivery) error {
	s.keys <- d.Key
	return s.err
}

// consume is the script command "consume ok|permanent|unknown [QUOTED-ERROR]". It runs a service until the queues
// are empty, and prints the keys that its handlers were called for.
func consume(ts *testscript.TestScript, _ bool, args []string) {
	s := service{keys: make(chan string, 100)}
	if args[0] != "ok" {
		text, err := strconv.Unquote(args[1])
		ts.Check(err)
		s.err = errors.New(text)
	}
	if args[0] == "permanent" {
		s.err = runtime.Permanent(s.err)
	}

	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	db, err := sqlite.Open(ctx, ts.MkAbs("shop.db"))
	ts.Check(err)
	defer func() { ts.Check(db.Close()) }()
	go func() {
		awaitEmptyQueues(ctx, db)
		stop()
	}()
	cfg := runtime.Config{Broker: db, Store: db, Workers: 1, Logger: slog.New(slog.DiscardHandler)}
	ts.Check(runtime.Run(ctx, cfg, shop.NewPaymentsConsumer(s), shop.NewPayoutsConsumer(s)))

	close(s.keys)
	_, _ = fmt.Fprint(ts.Stdout(), "called:")
	for key := range s.keys {
		_, _ = fmt.Fprint(ts.Stdout(), " ", key)
	}
}

// awaitEmptyQueues returns when the database holds no message, or cannot be read.
func awaitEmptyQueues(ctx context.Context, db *sqlite.DB) {
	for range time.Tick(10 * time.Millisecond) {
		var n int
		if err := db.Pool().GetContext(ctx, &n, `SELECT COUNT(*) FROM qgen_messages`); err != nil || n == 0 {
			return
		}
	}
}

func TestAKilledRedriveLosesNothing(t *testing.T) {
	const letters = 20_000
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sqlite.Open(t.Context(), path)
	ok(t, err)
	defer func() { ok(t, db.Close()) }()
	db.Pool().MustExec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason,
			sent_at, failed_at, lane, retention_seconds, redrivable, external_effect, last_error, body)
		SELECT i, i, '', 'payments', i, i, 1, 'exhausted', 1, 1, 'payments', 60, 1, 0, '', '{}' FROM n`, letters)

	// The program is built again, because the test binary may have the race detector, which is slow.
	program := filepath.Join(t.TempDir(), "qgenctl.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	redrive := func() *exec.Cmd {
		return exec.CommandContext(t.Context(), program, "dead", "redrive", "--all", "--yes", "--db", path)
	}

	open := letters
	for range 3 {
		cmd := redrive()
		ok(t, cmd.Start())
		if open > 0 {
			awaitMoreMessages(t, db, letters-open)
		}
		_ = cmd.Process.Kill() // A fast run may have finished already.
		_ = cmd.Wait()
		open = countOpenLetters(t, db, letters)
	}
	t.Logf("three killed runs left %d letters open", open)

	out, err := redrive().Output()
	ok(t, err)
	if want := fmt.Sprintf("Redriven: %d.", open); !strings.Contains(string(out), want) {
		t.Errorf("got %q, want %q", out, want)
	}
	if open := countOpenLetters(t, db, letters); open > 0 {
		t.Errorf("%d letters are still open", open)
	}
}

// awaitMoreMessages waits, for a minute at most, until more than n messages have been sent.
func awaitMoreMessages(t *testing.T, db *sqlite.DB, n int) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for sent := n; sent == n && time.Now().Before(deadline); {
		ok(t, db.Pool().Get(&sent, `SELECT COALESCE(MAX(seq), 0) FROM qgen_messages`))
	}
}

// countOpenLetters also checks that each of the other dead letters, out of total, has become exactly one message.
func countOpenLetters(t *testing.T, db *sqlite.DB, total int) int {
	t.Helper()
	const query = `SELECT (SELECT COUNT(open_as) FROM qgen_dead_letters), COUNT(*), COUNT(DISTINCT id)
		FROM qgen_messages`
	var open, sent, distinct int
	ok(t, db.Pool().QueryRow(query).Scan(&open, &sent, &distinct))
	if open+sent != total || sent != distinct {
		t.Fatalf("%d letters are open, and %d messages have %d ids", open, sent, distinct)
	}
	return open
}
