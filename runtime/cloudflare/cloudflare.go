// Package cloudflare is a broker on Cloudflare Queues, for a Go process that reaches them over
// HTTP. Claims and dead letters go to any SQL store. For Go inside a Worker, see package worker.
package cloudflare

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/brokerid"
)

// A Broker is the Broker of a runtime.Config, and a producer's sender.
type Broker struct {
	base, account string
	token         func() string // a function, so that printing a Broker cannot show it
	client        *http.Client
	rename        func(string) string
	asJSON        bool
	maxIdle       time.Duration

	ids       sync.Map    // of queues, by their names at Cloudflare
	zeroBased atomic.Bool // whether the API has been seen to count attempts from 0
}

var (
	_ driver.Broker     = (*Broker)(nil)
	_ driver.Checker    = (*Broker)(nil)
	_ driver.Identified = (*Broker)(nil)
)

// An Option changes how a broker is opened.
type Option func(*Broker)

// WithQueueNames maps each queue's name in the spec, and each dead letter queue's, to its name in
// this account, such as payments-staging. No key changes with it.
func WithQueueNames(rename func(queue string) string) Option {
	return func(b *Broker) { b.rename = rename }
}

// WithJSONBodies sends with the content type json in place of text, so that a JavaScript consumer
// gets an object. Cloudflare then rounds integers past 2^53, and with them their keys.
func WithJSONBodies() Option { return func(b *Broker) { b.asJSON = true } }

// WithMaxIdle sets the longest pause between pulls from an empty queue, each of which is billed.
// The default is 10 seconds. A dead letter queue is pulled six times less often.
func WithMaxIdle(d time.Duration) Option { return func(b *Broker) { b.maxIdle = d } }

// WithEndpoint replaces https://api.cloudflare.com/client/v4, and the HTTP client if it is not nil.
func WithEndpoint(base string, client *http.Client) Option {
	return func(b *Broker) {
		if b.base = strings.TrimSuffix(base, "/"); client != nil {
			b.client = client
		}
	}
}

// Open checks that an API token with the permission Queues Edit works for an account.
func Open(ctx context.Context, accountID, token string, opts ...Option) (*Broker, error) {
	token = strings.TrimSpace(token) // as it comes from a file
	if accountID == "" || token == "" {
		return nil, misconfigured("an account id and an API token are needed")
	}
	b := &Broker{
		base: "https://api.cloudflare.com/client/v4", account: url.PathEscape(accountID), token: func() string { return token },
		client: &http.Client{}, rename: func(name string) string { return name }, maxIdle: 10 * time.Second,
	}
	for _, opt := range opts {
		opt(b)
	}
	if _, err := b.list(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// Anonymous implements [driver.Anonymous].
func (b *Broker) Anonymous() {}

// BrokerID implements [driver.Identified].
func (b *Broker) BrokerID() string { return brokerid.New("cloudflare", b.account, b.rename) }

type queueInfo struct {
	ID       string `json:"queue_id"`
	Name     string `json:"queue_name"`
	Settings struct {
		RetentionSeconds float64 `json:"message_retention_period"` // 0 if the API does not say
		DelaySeconds     float64 `json:"delivery_delay"`
	} `json:"settings"`
	Consumers []struct {
		Type            string `json:"type"`
		DeadLetterQueue string `json:"dead_letter_queue"`
		Settings        struct {
			MaxRetries int `json:"max_retries"`
		} `json:"settings"`
	} `json:"consumers"`
}

// list returns the account's queues by name, and remembers their ids.
func (b *Broker) list(ctx context.Context) (map[string]queueInfo, error) {
	all := map[string]queueInfo{}
	for page := 1; ; page++ {
		var queues []queueInfo
		reply, err := b.call(ctx, request{method: http.MethodGet, path: fmt.Sprintf("?page=%d&per_page=100", page), repeatable: true}, &queues)
		if err != nil {
			return nil, err
		}
		known := len(all)
		for _, q := range queues {
			all[q.Name] = q
			b.ids.Store(q.Name, q.ID)
		}
		if len(all) == known || reply.Info.TotalPages > 0 && page >= reply.Info.TotalPages {
			return all, nil
		}
	}
}

var errNoQueue = errors.New("cloudflare: the account has no queue")

func noSuchQueue(name string) error {
	return driver.Mark(fmt.Errorf("%w %s; create it, as Provision does", errNoQueue, name), driver.ErrMisconfigured)
}

func misconfigured(format string, args ...any) error {
	return driver.Mark(fmt.Errorf("cloudflare: "+format, args...), driver.ErrMisconfigured)
}

// post calls a path below the queue that has the given name at Cloudflare.
func (b *Broker) post(ctx context.Context, name string, r request, result any) error {
	id, known := b.ids.Load(name)
	if !known {
		if _, err := b.list(ctx); err != nil {
			return err
		}
		if id, known = b.ids.Load(name); !known {
			return noSuchQueue(name)
		}
	}
	r.method, r.path = http.MethodPost, "/"+url.PathEscape(id.(string))+r.path
	reply, err := b.call(ctx, r, result)
	if reply.status == http.StatusNotFound { // it may come back with another id
		b.ids.Delete(name)
	}
	return err
}
