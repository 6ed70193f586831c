// Package fake is Cloudflare's HTTP API for queues, in memory, with its documented limits. The
// module in ../../proof drives it with Cloudflare's own client.
package fake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

// The only account, and its token.
const (
	Account = "acc0unt"
	Token   = "s3cret-t0ken"
)

// An API is the handler of a test server. Set its fields before it serves.
type API struct {
	ZeroBased bool // count attempts from 0, as users report
	PlainJSON bool // deliver the content type json without base64, as users report
	FreePlan  bool // keep messages for 24 hours at most
	// Drop, if set, is asked about each lease in an ack request. If true, the lease is not counted.
	Drop func(lease string) bool

	mu     sync.Mutex
	queues map[string]*queue // by name
	mux    *http.ServeMux
}

type queue struct {
	ID        string     `json:"queue_id"`
	Name      string     `json:"queue_name"`
	Consumers []consumer `json:"consumers"`
	Settings  struct {
		Retention     int `json:"message_retention_period"`
		DeliveryDelay int `json:"delivery_delay"`
	} `json:"settings"`

	messages []*message
	leases   map[string]*message
}

type consumer struct {
	Type            string `json:"type"`
	DeadLetterQueue string `json:"dead_letter_queue,omitempty"`
	Settings        struct {
		BatchSize    int `json:"batch_size"`
		MaxRetries   int `json:"max_retries"`
		RetryDelay   int `json:"retry_delay"`
		VisibilityMs int `json:"visibility_timeout_ms"`
	} `json:"settings"`
}

type failure struct {
	status, code int
	message      string
}

func invalid(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, 10026, fmt.Sprintf(format, args...)}
}

type object = map[string]any

// New returns an account without queues.
func New() *API {
	a := &API{queues: map[string]*queue{}, mux: http.NewServeMux()}
	route(a, "GET", "", a.list)
	route(a, "POST", "", a.create)
	route(a, "POST", "/{id}/consumers", a.attach)
	route(a, "POST", "/{id}/messages", func(_ *http.Request, q *queue, m outgoing) (object, *failure) {
		return a.publish(nil, q, batch{Messages: []outgoing{m}})
	})
	route(a, "POST", "/{id}/messages/batch", a.publish)
	route(a, "POST", "/{id}/messages/pull", a.pull)
	route(a, "POST", "/{id}/messages/ack", a.ack)
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.mux.ServeHTTP(w, r) }

func route[T any](a *API, method, path string, handle func(*http.Request, *queue, T) (object, *failure)) {
	serve := func(r *http.Request) (object, *failure) {
		if r.Header.Get("Authorization") != "Bearer "+Token || r.PathValue("account") != Account {
			return nil, &failure{http.StatusForbidden, 10106, "not authorized"}
		}
		var body T
		dec := json.NewDecoder(r.Body)
		if dec.DisallowUnknownFields(); method == "POST" {
			if err := dec.Decode(&body); err != nil {
				return nil, invalid("%v", err)
			}
		}
		for _, q := range a.queues {
			if q.ID == r.PathValue("id") {
				return handle(r, q, body)
			}
		}
		if path != "" {
			return nil, &failure{http.StatusNotFound, 10104, "queue not found"}
		}
		return handle(r, nil, body)
	}
	a.mux.HandleFunc(method+" /accounts/{account}/queues"+path, func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		reply, f := serve(r)
		w.Header().Set("Content-Type", "application/json")
		envelope := object{"success": f == nil, "errors": []any{}, "messages": []any{}, "result": nil}
		if maps.Copy(envelope, reply); f != nil {
			envelope["errors"] = []object{{"code": f.code, "message": f.message}}
			w.WriteHeader(f.status)
		}
		_ = json.NewEncoder(w).Encode(envelope) // the client may have gone
	})
}

func (a *API) list(r *http.Request, _ *queue, _ struct{}) (object, *failure) {
	page, _ := strconv.Atoi(r.FormValue("page")) // 0 if absent
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	page, size = max(page, 1), min(cmp.Or(size, 20), 100)
	names, queues := slices.Sorted(maps.Keys(a.queues)), []*queue{}
	for _, name := range names[min((page-1)*size, len(names)):min(page*size, len(names))] {
		queues = append(queues, a.queues[name])
	}
	return object{"result": queues, "result_info": object{
		"page": page, "per_page": size, "count": len(queues), "total_count": len(names), "total_pages": (len(names) + size - 1) / size,
	}}, nil
}

var queueName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func (a *API) create(_ *http.Request, _ *queue, q queue) (object, *failure) {
	longest := 14 * 86400
	if a.FreePlan {
		longest = 86400
	}
	q.Settings.Retention = cmp.Or(q.Settings.Retention, min(4*86400, longest))
	if !queueName.MatchString(q.Name) || a.queues[q.Name] != nil {
		return nil, invalid("the name is invalid or taken")
	}
	if q.Settings.Retention < 60 || q.Settings.Retention > longest {
		return nil, &failure{http.StatusBadRequest, 100128, "the queue's settings are invalid"}
	}
	q.ID, q.Consumers, q.leases = fmt.Sprintf("%032x", len(a.queues)+1), []consumer{}, map[string]*message{}
	a.queues[q.Name] = &q
	return object{"result": q}, nil
}

func (a *API) attach(_ *http.Request, q *queue, c consumer) (object, *failure) {
	s := c.Settings
	if c.Type != "http_pull" || len(q.Consumers) > 0 || c.DeadLetterQueue != "" && a.queues[c.DeadLetterQueue] == nil ||
		s.BatchSize > maxBatch || s.MaxRetries > 100 || s.RetryDelay > maxDelay || s.VisibilityMs > maxVisibility {
		return nil, invalid("the queue has a consumer, or a setting is out of range")
	}
	q.Consumers = append(q.Consumers, c)
	return object{"result": c}, nil
}

// AddQueue adds a queue with a pull consumer, as someone might have in the dashboard.
func (a *API) AddQueue(name string, maxRetries int, deadLetterQueue string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := consumer{Type: "http_pull", DeadLetterQueue: deadLetterQueue}
	c.Settings.MaxRetries = maxRetries
	_, _ = a.create(nil, nil, queue{Name: name}) // a bad name shows on the next line
	a.queues[name].Consumers = []consumer{c}
}

// Configure changes the settings of a queue.
func (a *API) Configure(name string, retention, deliveryDelay time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	settings := &a.queues[name].Settings
	settings.Retention, settings.DeliveryDelay = int(retention/time.Second), int(deliveryDelay/time.Second)
}

// Describe returns how long a queue keeps a message, and how long the retries of its consumer take.
// Both are zero if there is no such queue.
func (a *API) Describe(name string) (retention, retries time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.queues[name]
	if q == nil {
		return 0, 0
	}
	for _, c := range q.Consumers {
		retries = time.Duration(c.Settings.MaxRetries*c.Settings.RetryDelay) * time.Second
	}
	return time.Duration(q.Settings.Retention) * time.Second, retries
}

// Skip lets time pass for the messages that the queues hold. Their timestamps stay true to their age.
func (a *API) Skip(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, q := range a.queues {
		for _, m := range q.messages {
			m.sent, m.due = m.sent.Add(-d), m.due.Add(-d)
		}
	}
}
