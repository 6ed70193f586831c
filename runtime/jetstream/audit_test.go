package jetstream_test

import (
	"context"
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

// restart lets edit change the stream's folder while the server is down.
func (c *crash) restart(edit func(stream string) error) {
	before := c.conn.Stats().Reconnects
	c.server.Stop()
	ok(c, edit(filepath.Join(c.server.Dir(), "jetstream", "$G", "streams", "qgen-orders")))
	c.server.Start()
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
		msgs[i] = byBody[fmt.Sprint(prefix, i)]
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

func TestAStreamThatHasForgottenItsNumbersLosesNoNewMessage(t *testing.T) {
	for name, sent := range map[string]int{"behind its consumer": 2, "past its consumer again": 8} {
		t.Run(name, func(t *testing.T) {
			c := newCrash(t, time.Hour)
			edited := c.consumer().Config
			edited.Description = "set by an operator"
			_, err := c.client.UpdateConsumer(t.Context(), "qgen-orders", edited)
			ok(t, err)
			created := c.consumer().Created
			c.send("old", 5)
			c.settle(driver.Ack, 0, c.receive("old", 5)...)

			c.restart(forgetNumbers)
			c.send("new", sent)
			c.receive("new", sent)
			after := c.consumer()
			if after.Config.Description != edited.Description {
				t.Errorf("the consumer's settings are now %+v", after.Config)
			}
			remade := after.Created.Sub(created) > time.Millisecond // a server from 2.14 on repairs itself
			if told := strings.Contains(fmt.Sprint(c.complaints), "is made anew"); told != remade {
				t.Errorf("made anew: %v; errors: %q", remade, c.complaints)
			}
		})
	}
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
	state := filepath.Join("obs", "qgen", "o.dat")
	c.restart(func(stream string) (err error) {
		awaitingAll, err = os.ReadFile(filepath.Join(stream, state))
		return err
	})
	c.settle(driver.Ack, 0, c.receive("old", 100)[1:]...) // the server notices what is gone from the start of a stream
	c.restart(func(stream string) error { return os.WriteFile(filepath.Join(stream, state), awaitingAll, 0o600) })

	c.settle(driver.Retry, time.Hour, c.receive("old", 1)...) // now all are due
	c.send("new", 1)
	c.receive("new", 1)
}

func TestAConsumerThatIsSoundIsLeftAlone(t *testing.T) {
	c := newCrash(t, time.Hour)
	// A delayed message stays behind the consumer's position, on a server that takes one.
	_ = c.broker.Send(t.Context(), orders, []driver.Outgoing{{Body: []byte("delayed"), Delay: time.Hour}})
	c.send("done", 2)
	c.settle(driver.Ack, 0, c.receive("done", 2)...)
	c.send("failing", 1)
	c.settle(driver.Retry, 2*jetstream.AuditEvery, c.receive("failing", 1)...)
	c.restart(func(string) error { return nil })

	if m := c.receive("failing", 1)[0]; m.Attempt != 2 || strings.Contains(fmt.Sprint(c.complaints), "disagree") {
		t.Errorf("attempt %d; errors: %q", m.Attempt, c.complaints)
	}
}
