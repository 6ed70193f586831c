package drivertest_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// broken is a sound adapter with one fault.
type broken struct {
	*sqlite.DB
	fault string
}

func (b broken) Release(ctx context.Context, bid driver.Bid) error {
	if b.fault == "unfenced release" {
		claim, _ := b.Lookup(ctx, bid.Scope, bid.Key)
		bid.Token = claim.Token
	}
	return b.DB.Release(ctx, bid)
}

func (b broken) Acquire(ctx context.Context, bid driver.Bid) (bool, error) {
	if b.fault == "case-blind key" {
		bid.Key = strings.ToLower(bid.Key)
	}
	return b.DB.Acquire(ctx, bid)
}

func (b broken) Complete(ctx context.Context, bid driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
	if b.fault == "claim commits first" {
		if won, err := b.DB.Complete(ctx, bid, r, nil); !won || work == nil {
			return won, err
		}
		bid.Key += "/effect"
	}
	return b.DB.Complete(ctx, bid, r, work)
}

func (b broken) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	for i := range batch {
		if b.fault == "lost delay" {
			batch[i].Delay = 0
		}
	}
	return b.DB.Send(ctx, q, batch)
}

func TestTheSuiteFailsABrokenAdapter(t *testing.T) {
	if fault, child := os.LookupEnv("QGEN_TEST_FAULT"); child {
		drivertest.Run(t, func(t *testing.T) drivertest.Pair {
			db, err := sqlite.Open(t.Context(), ":memory:")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = db.Close() })
			return drivertest.Pair{Broker: broken{db, fault}, Store: broken{db, fault}, SQL: db.Pool()}
		})
		return
	}
	for fault, test := range map[string]string{
		"unfenced release":    "store/a_stale_token",
		"case-blind key":      "store/keys_and_scopes",
		"lost delay":          "broker/a_direct_delay",
		"claim commits first": "transactional/an_error",
	} {
		for fault, verdict := range map[string]string{fault: "FAIL", "none": "PASS"} {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", t.Name()+"/"+test)
			cmd.Env = append(os.Environ(), "QGEN_TEST_FAULT="+fault)
			if out, _ := cmd.CombinedOutput(); !regexp.MustCompile("--- " + verdict + `: \w+/` + test).Match(out) {
				t.Errorf("with the fault %q, want a %s:\n%s", fault, verdict, out)
			}
		}
	}
}
