package jetstream

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/qgen-go/qgen/runtime/driver"
)

// servicesPrefix starts the subject on which the consumers of a queue announce their service. No stream keeps these
// messages. The durable consumer's metadata would not do: it cannot tell whether a service is still running.
const servicesPrefix = "qgen_services."

// WatchServices implements [driver.ServiceWatcher]. It returns an error if the user may not use the subject.
func (b *Broker) WatchServices(ctx context.Context, q driver.Queue, service string, heard func(string)) error {
	subject := servicesPrefix + b.rename(q.Name)
	conn := b.conn.nats
	sub, err := conn.Subscribe(subject, func(m *nats.Msg) {
		other := string(m.Data)
		if other == service || !isServiceName(other) {
			return
		}
		heard(other)
		if m.Reply != "" {
			_ = conn.Publish(subject, []byte(service)) // If this is lost, the next announcement makes up for it.
		}
	})
	if err != nil {
		return mark(err)
	}
	defer func() { _ = sub.Unsubscribe() }()

	ticker := time.NewTicker(driver.AnnounceEvery)
	defer ticker.Stop()
	// Only the first announcement has a reply subject, which asks the services that are running to answer.
	for reply := subject; ; reply = "" {
		// The server logs each use of a subject that is not permitted, so stop at the first.
		if err := b.checkServicesPermission(ctx); err != nil {
			return err
		}
		// This fails only in an outage, which a fetch reports.
		_ = conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: []byte(service)})
		if err := b.checkServicesPermission(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// checkServicesPermission returns an error if the server's latest refusal was about an announcement.
func (b *Broker) checkServicesPermission(ctx context.Context) error {
	_ = b.conn.ping(ctx, 0) // The refusal arrives before the answer to this.
	err := b.conn.nats.LastError()
	if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"`+servicesPrefix) {
		return mark(err)
	}
	return nil
}

func isServiceName(s string) bool {
	return s != "" && len(s) <= driver.MaxServiceBytes && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, unicode.IsControl)
}
