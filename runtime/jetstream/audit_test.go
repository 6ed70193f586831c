package jetstream_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

// A crashFixture has a server whose files a test can roll back, as a kill at the wrong moment does.
type crashFixture struct {
	t           *testing.T
	server      *testserver.Server
	conn        *nats.Conn
	client      js.JetStream
	broker      *jetstream.Broker
	sub         driver.Subscription
	fetchErrors []string
}

var orders = driver.Queue{Name: "orders"}

func newCrashFixture(t *testing.T, lease time.Duration) *crashFixture {
	t.Parallel()
	c := &crashFixture{t: t, server: testserver.StartNATS(t)}
	var err error
	c.conn, err = nats.Connect(c.server.DSN, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	ok(t, err)
	t.Cleanup(c.conn.Close)
	c.client, err = js.New(c.conn)
	ok(t, err)
	c.broker, err = jetstream.New(t.Context(), c.conn)
	ok(t, err)
	c.sub, err = c.broker.Subscribe(t.Context(), driver.Consumer{Queue: orders, Lease: lease})
	ok(t, err)
	return c
}

var consumerFile = filepath.Join("obs", "qgen", "o.dat")

// restart lets edit change the stream's folder while the server is down.
func (c *crashFixture) restart(edit func(stream string) error) {
	stream := filepath.Join(c.server.Dir(), "jetstream", "$G", "streams", "qgen-orders")
	// Version 2.9 does not write the consumer's file when it stops, so wait until it has.
	storetest.Eventually(c.t, "the consumer's file is current", func() bool {
		lastDelivery, pending := readConsumerFile(filepath.Join(stream, consumerFile))
		info := c.consumer()
		return lastDelivery == info.Delivered.Consumer && pending == uint64(info.NumAckPending)
	})
	c.reconnect(func() {
		c.server.Stop()
		ok(c.t, edit(stream))
		c.server.Start()
	})
}

// readConsumerFile returns zeros for what the file does not hold yet.
func readConsumerFile(path string) (lastDelivery, pending uint64) {
	data, _ := os.ReadFile(path)
	// Two bytes of header are followed by the ack floor and the last delivery, as two numbers each, and then by
	// the count of pending messages.
	reader := bytes.NewReader(data[min(2, len(data)):])
	var fields [5]uint64
	for i := range fields {
		fields[i], _ = binary.ReadUvarint(reader)
	}
	return fields[2], fields[4]
}

// reconnect calls disconnect, and waits until the client has reconnected.
func (c *crashFixture) reconnect(disconnect func()) {
	before := c.conn.Stats().Reconnects
	disconnect()
	storetest.Eventually(c.t, "the client is back", func() bool {
		return c.conn.Stats().Reconnects > before && c.conn.IsConnected()
	})
}

// deleteMessageFiles makes a stream forget its messages and its latest sequence numbers.
func deleteMessageFiles(stream string) error { return os.RemoveAll(filepath.Join(stream, "msgs")) }

func (c *crashFixture) send(prefix string, n int) {
	for i := range n {
		ok(c.t, c.broker.Send(c.t.Context(), orders, []driver.Outgoing{{Body: fmt.Append(nil, prefix, i)}}))
	}
}

// receive fetches until it has the n messages that send has sent with prefix, and returns them in order.
// It does not settle the other messages that it fetches.
func (c *crashFixture) receive(prefix string, n int) []*driver.Message {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	byBody := map[string]*driver.Message{}
	for len(byBody) < n {
		msgs, err := c.sub.Fetch(ctx, driver.MaxBulkCount)
		if ctx.Err() != nil {
			c.t.Fatalf("%d of %d messages came; errors: %q", len(byBody), n, c.fetchErrors)
		} else if err != nil {
			c.fetchErrors = append(c.fetchErrors, err.Error())
		}
		for _, m := range msgs {
			if strings.HasPrefix(string(m.Body), prefix) {
				byBody[string(m.Body)] = m
			}
		}
	}
	msgs := make([]*driver.Message, n)
	for i := range msgs {
		msgs[i] = byBody[fmt.Sprint(prefix, i)]
		if msgs[i] == nil {
			c.t.Fatalf("another came in the place of %s%d; errors: %q", prefix, i, c.fetchErrors)
		}
	}
	return msgs
}

func (c *crashFixture) settle(action driver.Action, delay time.Duration, msgs ...*driver.Message) {
	for _, m := range msgs {
		ok(c.t, c.sub.Settle(c.t.Context(), []driver.Settlement{{Message: m, Action: action, Delay: delay}}))
	}
}

func (c *crashFixture) consumer() *js.ConsumerInfo {
	consumer, err := c.client.Consumer(c.t.Context(), "qgen-orders", "qgen")
	ok(c.t, err)
	return consumer.CachedInfo()
}

// reported reports whether an error of Fetch has held text.
func (c *crashFixture) reported(text string) bool {
	return strings.Contains(fmt.Sprint(c.fetchErrors), text)
}

func TestAStreamThatHasForgottenItsNumbersLosesNoNewMessage(t *testing.T) {
	for mismatch, sent := range map[string]int{"past the end": 2, "has passed it": 8} {
		t.Run(mismatch, func(t *testing.T) {
			c := newCrashFixture(t, 10*time.Second)
			edited := c.consumer().Config
			edited.Description = "set by an operator"
			_, err := c.client.UpdateConsumer(t.Context(), "qgen-orders", edited)
			ok(t, err)
			for round := range 2 { // The same crash can happen again.
				c.send("old", 5)
				c.settle(driver.Ack, 0, c.receive("old", 5)...)
				c.restart(deleteMessageFiles)
				skips := c.consumer().Delivered.Stream > 0 // A server from 2.14 on repairs itself.
				c.fetchErrors = nil
				c.send("new", sent)
				c.settle(driver.Ack, 0, c.receive("new", sent)...)
				if c.reported("was recreated") != skips || skips && round == 0 && !c.reported(mismatch) {
					t.Errorf("the server skips: %v; errors: %q", skips, c.fetchErrors)
				}
			}
			if got := c.consumer().Config; got.Description != edited.Description {
				t.Errorf("the consumer's settings are now %+v", got)
			}
		})
	}
}

func TestAMessageThatBacksOffHidesNoSkippedMessage(t *testing.T) {
	c := newCrashFixture(t, 10*time.Second)
	backup := t.TempDir()
	c.send("failing", 1)
	c.settle(driver.Retry, time.Hour, c.receive("failing", 1)...)
	c.restart(func(stream string) error { return os.CopyFS(backup, os.DirFS(filepath.Join(stream, "msgs"))) })
	c.send("old", 5)
	c.settle(driver.Ack, 0, c.receive("old", 5)...)
	c.restart(func(stream string) error {
		ok(t, deleteMessageFiles(stream))
		return os.CopyFS(filepath.Join(stream, "msgs"), os.DirFS(backup))
	})
	c.send("new", 8)
	c.receive("new", 8)
}

func TestAnAckFromBeforeACrashRemovesNoNewMessage(t *testing.T) {
	c := newCrashFixture(t, time.Second)
	c.send("old", 1)
	old := c.receive("old", 1)
	c.restart(deleteMessageFiles)
	c.send("new", 1)
	c.receive("new", 1)
	c.settle(driver.Ack, 0, old...)
	c.send("later", 1) // The server reads acks in order, so it has read the old one after this one.
	c.settle(driver.Ack, 0, c.receive("later", 1)...)

	stream, err := c.client.Stream(t.Context(), "qgen-orders")
	ok(t, err)
	if m, err := stream.GetMsg(t.Context(), 1); err != nil || string(m.Data) != "new0" {
		t.Errorf("got %v, %v", m, err)
	}
}

func TestAConsumerThatHasForgottenAcksStarvesNoMessage(t *testing.T) {
	c := newCrashFixture(t, time.Second)
	c.send("old", 100)
	c.receive("old", 100)
	var awaitingAll []byte
	c.restart(func(stream string) (err error) {
		awaitingAll, err = os.ReadFile(filepath.Join(stream, consumerFile))
		return err
	})
	// The first message stays, because the server notices when messages are gone from the start of a stream.
	c.settle(driver.Ack, 0, c.receive("old", 100)[1:]...)
	c.restart(func(stream string) error {
		return os.WriteFile(filepath.Join(stream, consumerFile), awaitingAll, 0o600)
	})

	c.settle(driver.Retry, time.Hour, c.receive("old", 1)...) // Now all the forgotten messages are due.
	c.send("new", 1)
	c.receive("new", 1)
}

func TestAHealthyConsumerKeepsItsAttemptsAndSettlementsOverAReconnect(t *testing.T) {
	c := newCrashFixture(t, time.Hour)
	// On a server that accepts delays, a delayed message stays behind the consumer's position.
	_ = c.broker.Send(t.Context(), orders, []driver.Outgoing{{Body: []byte("delayed"), Delay: time.Hour}})
	c.send("m", 3)
	msgs := c.receive("m", 3)
	c.reconnect(func() { ok(t, c.conn.ForceReconnect()) })
	// On a server that can pause a consumer, a message waits meanwhile, and pulls come back empty.
	pause, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, _ = c.client.PauseConsumer(pause, "qgen-orders", "qgen", time.Now().Add(2*jetstream.AuditEvery))
	c.settle(driver.Retry, 2*jetstream.AuditEvery, msgs[0])
	c.settle(driver.HandBack, 0, msgs[1])
	c.settle(driver.Ack, 0, msgs[2])

	again := c.receive("m", 2)
	pending := c.consumer().NumAckPending
	if again[0].Attempt != 2 || again[1].Attempt != 1 || pending != 2 || c.reported("disagree") {
		t.Errorf("attempts %d and %d; %d await an ack; errors: %q",
			again[0].Attempt, again[1].Attempt, pending, c.fetchErrors)
	}
}
