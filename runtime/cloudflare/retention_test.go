package cloudflare_test

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/wire"
)

const day = 24 * time.Hour

// newConsumer returns a consumer of the queue q that retries five times, each after the given delay.
func newConsumer(retention, delay time.Duration) runtime.Consumer {
	return runtime.NewConsumer(&wire.Queue{Name: "q", Retention: retention}, runtime.Settings{
		MaxRetries: 5, MaxBatchSize: 10, Timeout: 30 * time.Second,
		Backoff: runtime.Backoff{Initial: delay, Factor: 1, Max: delay, Jitter: 0.2},
	})
}

// withDeadLetterQueue returns an account as the first release provisioned it for a default spec.
func withDeadLetterQueue() *fake.API {
	api := fake.New()
	api.AddQueue("q-dlq", 100, "")
	api.AddQueue("q", 5, "q-dlq")
	return api
}

func TestRetentionIsCheckedAtTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		spec, retryDelay time.Duration // the spec's retention, and its delay between attempts
		main, dead       time.Duration // the retentions at Cloudflare
		ownDelay         time.Duration // the queue's delivery delay at Cloudflare
		want             string
	}{
		"the defaults":             {spec: 4 * day, main: 4 * day, dead: 4 * day},
		"the Free plan":            {spec: 4 * day, main: day, dead: day},
		"more than the spec":       {spec: time.Hour, main: 14 * day, dead: time.Hour},
		"an API that does not say": {spec: 14 * day},
		"less than the spec": {
			spec: 14 * day, main: 4 * day, dead: 14 * day,
			want: "wrangler queues update q --message-retention-period-secs 1209600",
		},
		"less than any plan allows": {
			spec: 4 * day, main: time.Hour, dead: day, want: "queue q keeps a message for 1h",
		},
		"a short dead letter queue": {
			spec: 4 * day, main: day, dead: time.Minute, want: "queue q-dlq keeps a message for 1m",
		},
		"less than the retries": {
			spec: 4 * day, retryDelay: 5 * time.Hour, main: day, dead: 4 * day, want: "retries can take 25h",
		},
		"less than the retries from the dead letter queue": {
			spec: 4 * day, retryDelay: 5 * time.Hour, main: 4 * day, dead: day, want: "queue q-dlq keeps",
		},
		"less than the queue's own delay": {spec: day, main: day, dead: day, ownDelay: day, want: "delivery delay"},
	} {
		t.Run(name, func(t *testing.T) {
			api := withDeadLetterQueue()
			api.Configure("q", c.main, c.ownDelay)
			api.Configure("q-dlq", c.dead, 0)
			b := open(t, api)
			consumer := newConsumer(c.spec, c.retryDelay)
			_, subscribeErr := b.Subscribe(t.Context(), consumer.Describe(runtime.Config{}))
			for _, err := range []error{subscribeErr, b.Provision(t.Context(), consumer)} {
				if c.want == "" {
					ok(t, err)
					continue
				}
				wantError(t, err, c.want)
				wantKind(t, err, driver.ErrMisconfigured)
			}
		})
	}
}

func TestALeaseMustEndBeforeItsMessageExpires(t *testing.T) {
	b := open(t, fake.New())
	c := newConsumer(10*time.Minute, 0)
	ok(t, b.Provision(t.Context(), c))
	_, err := b.Subscribe(t.Context(), c.Describe(runtime.Config{}))
	ok(t, err)
	_, err = b.Subscribe(t.Context(), c.Describe(runtime.Config{Lease: 10 * time.Minute}))
	wantError(t, err, "Config.Lease")
}

func TestADeadLetterQueueNeedsRetriesForACrash(t *testing.T) {
	api := withDeadLetterQueue()
	described := newConsumer(4*day, 0).Describe(runtime.Config{})
	api.AddQueue("q-dlq", 3, "") // Cloudflare's default
	_, err := open(t, api).Subscribe(t.Context(), described)
	ok(t, err)

	described.Queue.KeyedByID = true // Its messages cannot be sent again when their retries run low.
	_, err = open(t, api).Subscribe(t.Context(), described)
	wantError(t, err, "q-dlq allows 3 retries, and needs 100")

	described.Queue.KeyedByID = false
	api.AddQueue("q-dlq", 0, "")
	_, err = open(t, api).Subscribe(t.Context(), described)
	wantError(t, err, "q-dlq allows 0 retries, and needs 3")
}

func TestProvisionFitsThePlan(t *testing.T) {
	for name, c := range map[string]struct {
		free                   bool
		spec, retryDelay, kept time.Duration
		want                   string
	}{
		"paid":                   {spec: 4 * day, kept: 4 * day},
		"paid, for an hour":      {spec: time.Hour, kept: time.Hour},
		"free":                   {free: true, spec: 4 * day, kept: day},
		"free, with a long time": {free: true, spec: 7 * day, want: "set retention: 24h"},
		"free, with long retries": {
			free: true, spec: 4 * day, retryDelay: 5 * time.Hour, want: "set retention: 24h",
		},
		"retries that outlast it all": {spec: time.Hour, retryDelay: time.Hour, want: "retries can take 5h"},
	} {
		t.Run(name, func(t *testing.T) {
			api := fake.New()
			api.FreePlan = c.free
			b := open(t, api)
			consumer := newConsumer(c.spec, c.retryDelay)
			err := b.Provision(t.Context(), consumer)
			if c.want != "" {
				wantError(t, err, c.want)
			} else {
				ok(t, err)
				_, err = b.Subscribe(t.Context(), consumer.Describe(runtime.Config{}))
				ok(t, err)
			}
			for _, name := range []string{"q", "q-dlq"} {
				if retention, retries := api.Describe(name); retention != c.kept || retries > retention {
					t.Errorf("%s keeps a message for %v, and its retries take %v", name, retention, retries)
				}
			}
		})
	}
}

func TestALeaseFromTheDeadLetterQueueFitsItsRetention(t *testing.T) {
	api := withDeadLetterQueue()
	api.Configure("q-dlq", 30*time.Minute, 0)
	api.SendDead("q-dlq", "last copy", 0)
	b := open(t, api)
	described := newConsumer(30*time.Minute, 0).Describe(runtime.Config{})
	fetch(t, b, described) // The message is never settled, as if its process had crashed.
	api.Skip(api.Delays("q-dlq")[0])

	sub, err := b.Subscribe(t.Context(), described)
	ok(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fetched := make(chan []*driver.Message, 1)
	go func() {
		msgs, _ := sub.Fetch(ctx, 1) // An error leaves the list empty.
		fetched <- msgs
	}()
	storetest.Eventually(t, "it is fetched or expired", func() bool {
		return len(fetched) > 0 || api.Backlog("q-dlq") == 0
	})
	cancel()
	storetest.Equal(t, len(<-fetched), 1)
}
