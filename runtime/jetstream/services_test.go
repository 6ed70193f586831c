package jetstream_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func TestOnlyAnotherServiceIsHeard(t *testing.T) {
	broker, prefix, client := open(t)
	subject := "qgen_services." + prefix + orders.Name
	announcements := make(chan *nats.Msg, 20)
	_, err := client.Conn().ChanSubscribe(subject, announcements)
	ok(t, err)
	ok(t, client.Conn().Flush())

	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	heard := make(chan string, 20)
	watching.Go(func() {
		if err := broker.WatchServices(ctx, orders, "billing", func(other string) { heard <- other }); err != nil {
			t.Error(err)
		}
	})
	storetest.Equal(t, string((<-announcements).Data), "billing")

	for _, name := range []string{"billing", "", "a\nb", "\xff", strings.Repeat("x", 401), "email"} {
		ok(t, client.Conn().Publish(subject, []byte(name)))
	}
	storetest.Equal(t, <-heard, "email")
}

func TestWatchingEndsWithoutThePermission(t *testing.T) {
	broker := openAt(t, startWithPermissions(t, leastPermissions).url("app"))
	err := broker.WatchServices(t.Context(), orders, "billing", func(string) {})
	wantKind(t, err, driver.ErrMisconfigured, "qgen_services.orders")
	ok(t, broker.Send(t.Context(), orders, []driver.Outgoing{{}}))
}
