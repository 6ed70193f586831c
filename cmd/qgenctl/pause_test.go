package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// logLines passes on each line of a log, as long as there is room.
type logLines chan string

func (lines logLines) Write(p []byte) (int, error) {
	select {
	case lines <- string(p):
	default:
	}
	return len(p), nil
}

func TestARunningConsumerStopsAtAPauseAndGoesOnAtAResume(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sqlite.Open(ctx, path)
	ok(t, err)
	defer func() { ok(t, db.Close()) }()

	qgenctl := func(input, command, wantOutput string) {
		t.Helper()
		var out strings.Builder
		term := newTerminal(strings.NewReader(input), &out, &out)
		args := append(strings.Fields(command), "--db", path)
		code := program.Run(args, &session{ctx: ctx, term: term}, term.stdout, term.stderr)
		ok(t, term.stdout.Flush())
		if code != 0 || !regexp.MustCompile(wantOutput).MatchString(out.String()) {
			t.Fatalf("qgenctl %s exited with %d, and must print %s:\n%s", command, code, wantOutput, out.String())
		}
	}
	next := func(events <-chan string) string {
		t.Helper()
		select {
		case event := <-events:
			return event
		case <-ctx.Done():
			t.Fatal("an event did not come")
			return ""
		}
	}
	handlers := service{keys: make(chan string, 10)}
	wantHandled := func(want string) {
		t.Helper()
		if got := next(handlers.keys); !strings.HasPrefix(got, want) {
			t.Fatalf("got a call for %s, want one for %s", got, want)
		}
	}

	log := make(logLines, 100)
	cfg := runtime.Config{Broker: db, Store: db, Scope: "shop", Logger: slog.New(slog.NewTextHandler(log, nil))}
	var running sync.WaitGroup
	running.Go(func() {
		err := runtime.Run(ctx, cfg, shop.NewPaymentsConsumer(handlers), shop.NewPayoutsConsumer(handlers))
		if err != nil {
			t.Error(err)
		}
	})
	defer running.Wait()
	defer stop()

	const send = "send --spec ../../golden/shop/queues.yaml --queue "
	qgenctl(`{"seller_id": "a", "period": "2026-01-01"}`, send+"payouts", "")
	wantHandled("payouts:a")
	qgenctl("", "pause --queue payments --note incident-41", `^Paused payments \(in shop\)`)
	for line := ""; !strings.Contains(line, "incident-41"); {
		line = next(log)
	}

	// The other queue goes on, and its later message is handled first.
	qgenctl(`{"order_id": 1, "amount": 1, "currency": "EUR"}`, send+"payments", "")
	qgenctl(`{"seller_id": "b", "period": "2026-01-01"}`, send+"payouts", "")
	wantHandled("payouts:b")
	qgenctl("", "status", `payments \(in shop\) +operator .* incident-41`)

	qgenctl("", "resume --queue payments", "^Ended the pause")
	wantHandled("payments:1")
}

func TestAPauseWithLessThanASecondLeftDoesNotEndInNoTime(t *testing.T) {
	now := time.Now()
	if got := pauseEnd(admin.Pause{Until: now.Add(300 * time.Millisecond)}, now); got != "in 1s" {
		t.Errorf("got %q", got)
	}
}
