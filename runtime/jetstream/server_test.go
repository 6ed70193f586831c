package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

// A server is a NATS server of a test's own, on loopback, with a configuration file that the test writes.
type server struct {
	t       *testing.T
	dir     string
	address string
	process *exec.Cmd
}

// withJetStream is the configuration of an ordinary server.
const withJetStream = "jetstream { store_dir: data }\n"

func startServer(t *testing.T, config string) *server {
	t.Helper()
	testserver.Need(t, "NATS")
	s := &server{t: t, dir: t.TempDir(), address: freeAddress(t)}
	ok(t, os.WriteFile(filepath.Join(s.dir, "config"), []byte("listen: "+s.address+"\n"+config), 0o600))
	t.Cleanup(s.stop)
	s.start()
	return s
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	ok(t, listener.Close())
	return listener.Addr().String()
}

func (s *server) start() {
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nats-server")
	}
	if err != nil {
		s.t.Skip("this test starts its own server; to run it, put nats-server on the PATH")
	}
	s.process = exec.Command(program, "-c", "config")
	s.process.Dir = s.dir
	ok(s.t, s.process.Start())
	storetest.Eventually(s.t, "the server listens", func() bool {
		conn, err := nats.Connect(s.url(""))
		conn.Close()
		return err == nil || errors.Is(err, nats.ErrAuthorization)
	})
}

func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Process.Kill() // The server may have ended by itself.
		_ = s.process.Wait()
		s.process = nil
	}
}

// wipe restarts the server without its data.
func (s *server) wipe() {
	s.stop()
	ok(s.t, os.RemoveAll(filepath.Join(s.dir, "data")))
	s.start()
}

// url returns a URL that logs in as user, with the password "secret". If user is empty, it does not log in.
func (s *server) url(user string) string {
	if user == "" {
		return "nats://" + s.address
	}
	return "nats://" + user + ":secret@" + s.address
}

func openAt(t *testing.T, url string, opts ...jetstream.Option) *jetstream.Broker {
	t.Helper()
	broker, err := jetstream.Open(t.Context(), url, opts...)
	ok(t, err)
	t.Cleanup(func() { ok(t, broker.Close()) })
	return broker
}

// clientAt returns a plain client, as an operator would use.
func clientAt(t *testing.T, url string) js.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	ok(t, err)
	t.Cleanup(conn.Close)
	client, err := js.New(conn, js.WithDefaultTimeout(time.Minute))
	ok(t, err)
	return client
}

// needVersion12 skips a test of something that servers before 2.12 do not have.
func needVersion12(t *testing.T, client js.JetStream) {
	t.Helper()
	var major, minor int
	_, err := fmt.Sscanf(client.Conn().ConnectedServerVersion(), "%d.%d", &major, &minor)
	ok(t, err)
	if major == 2 && minor < 12 {
		t.Skip("not applicable: it takes NATS 2.12 or later")
	}
}

func subscribe(t *testing.T, broker driver.Broker, q driver.Queue, lease time.Duration) driver.Subscription {
	t.Helper()
	sub, err := broker.Subscribe(t.Context(), driver.Consumer{Queue: q, Lease: lease})
	ok(t, err)
	t.Cleanup(func() { ok(t, sub.Close()) })
	return sub
}

func fetch(t *testing.T, sub driver.Subscription, limit int) []*driver.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	msgs, err := sub.Fetch(ctx, limit)
	ok(t, err)
	return msgs
}

func settleAll(t *testing.T, sub driver.Subscription, action driver.Action, msgs []*driver.Message) {
	t.Helper()
	var settlements []driver.Settlement
	for _, m := range msgs {
		settlements = append(settlements, driver.Settlement{Message: m, Action: action})
	}
	ok(t, sub.Settle(t.Context(), settlements))
}

// sendSized sends n messages to orders, each of the given size.
func sendSized(t *testing.T, broker driver.Sender, n, size int) {
	t.Helper()
	for range n {
		ok(t, broker.Send(t.Context(), orders, []driver.Outgoing{{Body: make([]byte, size)}}))
	}
}

func streamInfo(t *testing.T, client js.JetStream, name string) *js.StreamInfo {
	t.Helper()
	stream, err := client.Stream(t.Context(), name)
	ok(t, err)
	return stream.CachedInfo()
}

func editStream(t *testing.T, client js.JetStream, name string, edit func(*js.StreamConfig)) {
	t.Helper()
	config := streamInfo(t, client, name).Config
	edit(&config)
	_, err := client.UpdateStream(t.Context(), config)
	ok(t, err)
}

// wantKind ends the test unless err holds text, and is of the given kind and of no other.
func wantKind(t *testing.T, err, kind error, text string) {
	t.Helper()
	wantError(t, err, text)
	for _, each := range []error{driver.ErrUnavailable, driver.ErrRejected, driver.ErrMisconfigured} {
		if errors.Is(err, each) != errors.Is(kind, each) {
			t.Fatalf("%q should be marked only %q; whether it is marked %q: %v",
				err, kind, each, errors.Is(err, each))
		}
	}
}
