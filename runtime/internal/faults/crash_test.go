package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/acceptance"
)

// A crashPlan is what a child process consumes. The order "killer" ends it with killerExit.
type crashPlan struct {
	acceptance.Setup
	Settings runtime.Settings
	External bool
	TwoRuns  bool // whether each queue has a Run of its own
}

const killerExit = 77

func TestMain(m *testing.M) {
	if text, isChild := os.LookupEnv("QGEN_TEST_CRASH_PLAN"); isChild {
		log.Fatal(consumeUntilKilled(text))
	}
	m.Run()
}

func consumeUntilKilled(text string) error {
	var plan crashPlan
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		return err
	}
	cfg, _, _, err := plan.Open(context.Background())
	if err != nil {
		return err
	}
	cfg.Lease = time.Second
	work := func(msg order) {
		time.Sleep(2 * time.Millisecond) // so that others are running at each crash
		if msg.ID == "other0" && plan.TwoRuns {
			time.Sleep(time.Second) // so that this one is running at each crash, unless it runs alone
		}
		if msg.ID == "killer" {
			os.Exit(killerExit)
		}
	}
	var consumers []runtime.Consumer
	for _, queue := range []string{"orders", "others"} {
		consumer := transactional(queue, plan.Settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			work(msg)
			return record(ctx, tx, msg, d)
		})
		if plan.External {
			consumer = external(queue, plan.Settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
				work(msg)
				return commit(ctx, msg, d)
			})
		}
		consumers = append(consumers, consumer)
	}
	if plan.TwoRuns {
		go func(c runtime.Consumer) { log.Fatal(runtime.Run(context.Background(), cfg, c)) }(consumers[1])
		consumers = consumers[:1]
	}
	return runtime.Run(context.Background(), cfg, consumers...)
}

func TestOnlyTheMessageThatCrashesItsProcessBecomesADeadLetter(t *testing.T) {
	const kinds = "sqlite sqlite,group postgres,group,retries postgres,external,two-runs mysql " +
		"sqlite,jetstream postgres,jetstream,group"
	onEach(t, kinds, func(t *testing.T, kind string) {
		traits := strings.Split(kind, ",")
		plan := crashPlan{Settings: noRetries(), External: slices.Contains(traits, "external")}
		plan.Store, plan.DSN = traits[0], emptyDSN(t, traits[0])
		plan.Settings.MaxBatchSize, plan.Settings.GroupCommit = 100, slices.Contains(traits, "group")
		plan.TwoRuns = slices.Contains(traits, "two-runs")
		if slices.Contains(traits, "retries") {
			plan.Settings.MaxRetries = 3
		}
		if slices.Contains(traits, "jetstream") {
			plan.NATS, plan.Prefix = testserver.NATS(t)
		}
		s := newService(t, plan.Store, plan.DSN)
		cfg, _, closeAll, err := plan.Open(t.Context())
		ok(t, err)
		defer func() { ok(t, closeAll()) }()
		ok(t, sendVia(t.Context(), cfg, "orders", slices.Insert(numbered("", 59), 5, "killer")...))
		ok(t, sendVia(t.Context(), cfg, "others", numbered("other", 40)...))

		crashes := 0
		for runUntilCrash(t, plan, func() bool { return s.count("effects")+s.count("qgen_dead_letters") >= 100 }) {
			crashes++
			// A slow restart: each message is due again by the time that the next process starts.
			time.Sleep(1300 * time.Millisecond)
		}
		equal(t, s.letters(), []string{"orders:killer exhausted"})
		equal(t, []int{s.count("effects"), crashes}, []int{99, max(3, plan.Settings.MaxRetries+1)})
	})
}

// runUntilCrash runs a consumer process, and reports false if finished holds before it crashes.
func runUntilCrash(t *testing.T, plan crashPlan, finished func() bool) (crashed bool) {
	text, err := json.Marshal(plan)
	ok(t, err)
	ctx, kill := context.WithCancel(t.Context())
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), "QGEN_TEST_CRASH_PLAN="+string(text))
	var output []byte
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		output, err = child.CombinedOutput()
	}()
	defer func() {
		kill()
		<-ended
	}()
	eventually(t, func() string { return "the consumer neither finished nor crashed" }, func() bool {
		select {
		case <-ended:
			crashed = true
		default:
		}
		return crashed || finished()
	})
	if !crashed {
		return false
	}
	if exit, isExit := errors.AsType[*exec.ExitError](err); !isExit || exit.ExitCode() != killerExit {
		t.Fatalf("the consumer ended with %v:\n%s", err, output)
	}
	return true
}

func TestOnlyAFailureInItsOwnTransactionMakesADeadLetter(t *testing.T) {
	onEach(t, "permanent last-attempt", func(t *testing.T, kind string) {
		s := newService(t, "sqlite", emptyDSN(t, "sqlite"))
		s.exec("CREATE TABLE seats (seat INTEGER PRIMARY KEY)")
		settings := noRetries()
		settings.GroupCommit = true
		s.send("orders", "first", "second")
		// The first takes the seat in the group, and finds it wrong only when it runs again.
		firstRuns := 0
		s.run(transactional("orders", settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			if msg.ID == "first" {
				firstRuns++
				if firstRuns > 1 {
					return runtime.Permanent(errors.New("the card is declined"))
				}
			}
			_, err := tx.ExecContext(ctx, "INSERT INTO seats VALUES (1)")
			if err != nil && kind == "permanent" {
				return runtime.Permanent(err)
			} else if err != nil {
				return err
			}
			return record(ctx, tx, msg, d)
		}))
		s.awaitCount("qgen_messages", 0)
		equal(t, []any{s.letters(), s.count("effects WHERE label = 'second'")}, []any{[]string{"orders:first permanent"}, 1})
	})
}
