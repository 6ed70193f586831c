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

// A crash is a server whose files a test can set back, as a kill at the wrong moment does.
type crash struct {
	*testing.T
	server     *testserver.Server
	conn       *nats.Conn
	client     js.JetStream
	broker     *jetstream.Broker
	sub        driver.Subscription
	complaints []string
}

var orders = driver.Queue{Name: "orders"}

func newCrash(t *testing.T, lease time.Duration) *crash {
	t.Parallel()
	c := &crash{T: t, server: testserver.StartNATS(t)}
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
func (c *crash) restart(edit func(stream string) error) {
	stream := filepath.Join(c.server.Dir(), "jetstream", "$G", "streams", "qgen-orders")
	storetest.Eventually(c, "the consumer's file is current", func() bool { // which a stop of version 2.9 does not wait for
		data, _ := os.ReadFile(filepath.Join(stream, consumerFile))
		var fields [5]uint64 // after two bytes: the ack floor and the last delivery, as two numbers each; those pending
		for i, r := 0, bytes.NewReader(data[min(2, len(data)):]); i < len(fields); i++ {
			fields[i], _ = binary.ReadUvarint(r)
		}
		info := c.consumer()
		return fields[2] == info.Delivered.Consumer && fields[4] == uint64(info.NumAckPending)
	})
	c.reconnect(func() {
		c.server.Stop()
		ok(c, edit(stream))
		c.server.Start()
	})
}

func (c *crash) reconnect(cut func()) {
	before := c.conn.Stats().Reconnects
	cut()
	storetest.Eventually(c, "the client is back", func() bool { return c.conn.Stats().Reconnects > before && c.conn.IsConnected() })
}

func forgetNumbers(stream string) error { return os.RemoveAll(filepath.Join(stream, "msgs")) }

func (c *crash) send(prefix string, n int) {
	for i := range n {
		ok(c, c.broker.Send(c.Context(), orders, []driver.Outgoing{{Body: fmt.Append(nil, prefix, i)}}))
	}
}

// receive fetches until it has the n messages of a send, in their order. It leaves others alone.
func (c *crash) receive(prefix string, n int) []*driver.Message {
	ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
	defer cancel()
	byBody := map[string]*driver.Message{}
	for len(byBody) < n {
		msgs, err := c.sub.Fetch(ctx, driver.MaxBatchCount)
		if ctx.Err() != nil {
			c.Fatalf("%d of %d messages came; errors: %q", len(byBody), n, c.complaints)
		} else if err != nil {
			c.complaints = append(c.complaints, err.Error())
		}
		for _, m := range msgs {
			if strings.HasPrefix(string(m.Body), prefix) {
				byBody[string(m.Body)] = m
			}
		}
	}
	msgs := make([]*driver.Message, n)
	for i := range msgs {
		if msgs[i] = byBody[fmt.Sprint(prefix, i)]; msgs[i] == nil {
			c.Fatalf("another came in the place of %s%d; errors: %q", prefix, i, c.complaints)
		}
	}
	return msgs
}

func (c *crash) settle(action driver.Action, delay time.Duration, msgs ...*driver.Message) {
	for _, m := range msgs {
		ok(c, c.sub.Settle(c.Context(), []driver.Settlement{{Message: m, Action: action, Delay: delay}}))
	}
}

func (c *crash) consumer() *js.ConsumerInfo {
	consumer, err := c.client.Consumer(c.Context(), "qgen-orders", "qgen")
	ok(c, err)
	return consumer.CachedInfo()
}

func (c *crash) said(text string) bool { return strings.Contains(fmt.Sprint(c.complaints), text) }

func TestAStreamThatHasForgottenItsNumbersLosesNoNewMessage(t *testing.T) {
	for symptom, sent := range map[string]int{"past the end": 2, "has passed it": 8} {
		t.Run(symptom, func(t *testing.T) {
			c := newCrash(t, 10*time.Second)
			edited := c.consumer().Config
			edited.Description = "set by an operator"
			_, err := c.client.UpdateConsumer(t.Context(), "qgen-orders", edited)
			ok(t, err)
			for round := range 2 { // the same crash can come again
				c.send("old", 5)
				c.settle(driver.Ack, 0, c.receive("old", 5)...)
				c.restart(forgetNumbers)
				skips := c.consumer().Delivered.Stream > 0 // a server from 2.14 on repairs itself
				c.complaints = nil
				c.send("new", sent)
				c.settle(driver.Ack, 0, c.receive("new", sent)...)
				if c.said("was recreated") != skips || skips && round == 0 && !c.said(symptom) {
					t.Errorf("the server skips: %v; errors: %q", skips, c.complaints)
				}
			}
			if got := c.consumer().Config; got.Description != edited.Description {
				t.Errorf("the consumer's settings are now %+v", got)
			}
		})
	}
}

func TestAMessageThatBacksOffHidesNoneThatWasPassed(t *testing.T) {
	c, backup := newCrash(t, 10*time.Second), t.TempDir()
	c.send("failing", 1)
	c.settle(driver.Retry, time.Hour, c.receive("failing", 1)...)
	c.restart(func(stream string) error { return os.CopyFS(backup, os.DirFS(filepath.Join(stream, "msgs"))) })
	c.send("old", 5)
	c.settle(driver.Ack, 0, c.receive("old", 5)...)
	c.restart(func(stream string) error {
		ok(t, forgetNumbers(stream))
		return os.CopyFS(filepath.Join(stream, "msgs"), os.DirFS(backup))
	})
	c.send("new", 8)
	c.receive("new", 8)
}

func TestAnAckFromBeforeACrashRemovesNoNewMessage(t *testing.T) {
	c := newCrash(t, time.Second)
	c.send("old", 1)
	old := c.receive("old", 1)
	c.restart(forgetNumbers)
	c.send("new", 1)
	c.receive("new", 1)
	c.settle(driver.Ack, 0, old...)
	c.send("later", 1) // the server takes acks in order
	c.settle(driver.Ack, 0, c.receive("later", 1)...)

	stream, err := c.client.Stream(t.Context(), "qgen-orders")
	ok(t, err)
	if m, err := stream.GetMsg(t.Context(), 1); err != nil || string(m.Data) != "new0" {
		t.Errorf("got %v, %v", m, err)
	}
}

func TestAConsumerThatHasForgottenAcksStarvesNoMessage(t *testing.T) {
	c := newCrash(t, time.Second)
	c.send("old", 100)
	c.receive("old", 100)
	var awaitingAll []byte
	c.restart(func(stream string) (err error) {
		awaitingAll, err = os.ReadFile(filepath.Join(stream, consumerFile))
		return err
	})
	c.settle(driver.Ack, 0, c.receive("old", 100)[1:]...) // the server notices what is gone from the start of a stream
	c.restart(func(stream string) error {
		return os.WriteFile(filepath.Join(stream, consumerFile), awaitingAll, 0o600)
	})

	c.settle(driver.Retry, time.Hour, c.receive("old", 1)...) // now all are due
	c.send("new", 1)
	c.receive("new", 1)
}

func TestASoundConsumerKeepsItsAttemptsAndSettlementsOverAReconnect(t *testing.T) {
	c := newCrash(t, time.Hour)
	// A delayed message stays behind the consumer's position, on a server that takes one.
	_ = c.broker.Send(t.Context(), orders, []driver.Outgoing{{Body: []byte("delayed"), Delay: time.Hour}})
	c.send("m", 3)
	msgs := c.receive("m", 3)
	c.reconnect(func() { ok(t, c.conn.ForceReconnect()) })
	// On a server that can, the consumer is paused while a message waits and pulls come back empty.
	pause, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, _ = c.client.PauseConsumer(pause, "qgen-orders", "qgen", time.Now().Add(2*jetstream.AuditEvery))
	c.settle(driver.Retry, 2*jetstream.AuditEvery, msgs[0])
	c.settle(driver.HandBack, 0, msgs[1])
	c.settle(driver.Ack, 0, msgs[2])

	again := c.receive("m", 2)
	if info := c.consumer(); again[0].Attempt != 2 || again[1].Attempt != 1 || info.NumAckPending != 2 || c.said("disagree") {
		t.Errorf("attempts %d and %d; %d await an ack; errors: %q", again[0].Attempt, again[1].Attempt, info.NumAckPending, c.complaints)
	}
}
