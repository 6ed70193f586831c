package compat_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
)

// A service starts processes of the program release1/service, of either build, on one database.
type service struct {
	t     *testing.T
	db    *database
	flags []string
}

// newService returns a service whose broker is its database.
func newService(db *database) service {
	return service{t: db.t, db: db, flags: []string{"-store", db.store.name, "-db", db.dsn}}
}

// newJetStreamService returns a service that relays its outbox to streams of its own.
func newJetStreamService(db *database) service {
	url, prefix := testserver.NATS(db.t)
	s := newService(db)
	s.flags = append(s.flags, "-nats", url, "-prefix", prefix)
	return s
}

// A process is one run of release1/service. It runs until its standard input is closed.
type process struct {
	input *json.Encoder
	stop  func() // closes the input, and waits for the process, which must end without an error
}

// start starts a process of the given build, with the command "send" or "consume".
func (s service) start(b build, command string) process {
	s.t.Helper()
	ctx, kill := context.WithCancel(context.Background())
	args := slices.Concat([]string{"-build", b.name}, s.flags, []string{command})
	cmd := b.command(ctx, s.t, "service", args...)
	var log bytes.Buffer
	cmd.Stderr = &log
	stdin, err := cmd.StdinPipe()
	ok(s.t, err)
	ok(s.t, cmd.Start())

	stop := sync.OnceFunc(func() {
		defer kill()
		timeout := time.AfterFunc(maxWait, kill)
		defer timeout.Stop()

		_ = stdin.Close() // If the process has already ended, Wait reports why.
		if err := cmd.Wait(); err != nil {
			s.t.Errorf("%s of %s: %v", command, b.name, err)
		}
	})
	s.t.Cleanup(func() {
		stop()
		if s.t.Failed() && log.Len() > 0 {
			s.t.Logf("the log of %s of %s ends in:\n%s", command, b.name, log.Bytes()[max(log.Len()-2000, 0):])
		}
	})
	return process{input: json.NewEncoder(stdin), stop: stop}
}

// A charge is the body of the message Charge in release1/service/queues.yaml.
type charge struct {
	OrderID     int               `json:"order_id"`
	Amount      int               `json:"amount"`
	Customer    map[string]string `json:"customer,omitzero"`
	Flaky       bool              `json:"flaky,omitzero"`
	FailsOn     string            `json:"fails_on,omitzero"`
	Permanently bool              `json:"permanently,omitzero"`
}

func order(id int) charge {
	return charge{OrderID: id, Amount: 100, Customer: map[string]string{"name": "Zoë"}}
}

// send sends charges with a producer of the given build, and waits until it has exited.
func (s service) send(b build, charges ...charge) {
	s.t.Helper()
	producer := s.start(b, "send")
	for _, c := range charges {
		ok(s.t, producer.input.Encode(c))
	}
	producer.stop()
}

func (s service) qgenctl(b build, args ...string) {
	s.t.Helper()
	b.run(s.t, nil, "qgenctl", append(args, "--db", s.db.dsn)...)
}

// awaitCharged waits until each order has a charge and a receipt. It fails at once if one has two.
func (s service) awaitCharged(orders ...int) {
	s.t.Helper()
	deadline := time.Now().Add(maxWait)
	for {
		missing := s.missingEffects(orders)
		if len(missing) == 0 {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("these effects were lost: %q\nopen dead letters: %q", missing, s.db.rows(openLettersQuery))
		}
		time.Sleep(pollInterval)
	}
}

// missingEffects returns the charges and receipts that the orders still lack.
func (s service) missingEffects(orders []int) (missing []string) {
	s.t.Helper()
	done := map[string]bool{}
	for _, effect := range s.db.rows(`SELECT kind, order_id FROM effects`) {
		if done[effect] {
			s.t.Fatalf("the effect %q was doubled", effect)
		}
		done[effect] = true
	}

	for _, id := range orders {
		for _, effect := range []string{fmt.Sprint("charge ", id), fmt.Sprint("receipt ", id)} {
			if !done[effect] {
				missing = append(missing, effect)
			}
		}
	}
	return missing
}
