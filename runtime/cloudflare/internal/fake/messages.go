package fake

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

const (
	maxMessage    = 128_000
	maxBatchBytes = 256_000
	metadata      = 100
	maxBatch      = 100
	maxDelay      = 86_400
	maxVisibility = 12 * 3600 * 1000
)

type message struct {
	id, contentType string
	body            []byte
	attempts        int
	delay           int // in seconds
	sent, due       time.Time
	gone            bool
}

type outgoing struct {
	Body         any    `json:"body"` // through a float64, as through a JavaScript number
	ContentType  string `json:"content_type"`
	DelaySeconds *int   `json:"delay_seconds"`
}

type batch struct {
	Messages     []outgoing `json:"messages"`
	DelaySeconds *int       `json:"delay_seconds"`
}

func after(seconds int) time.Time { return time.Now().Add(time.Duration(seconds) * time.Second) }

func (a *API) publish(_ *http.Request, q *queue, b batch) (object, *failure) {
	var msgs []*message
	size := 0
	for _, m := range b.Messages {
		delay := *cmp.Or(m.DelaySeconds, b.DelaySeconds, &q.Settings.DeliveryDelay) // Even a 0 overrides the queue's.
		contentType := cmp.Or(m.ContentType, "json")
		body, _ := json.Marshal(m.Body) // it came from JSON
		if text, ok := m.Body.(string); ok && contentType == "text" {
			body = []byte(text)
		} else if contentType != "json" {
			return nil, invalid("the content type must be json, or text with a string")
		}
		if delay < 0 || delay > maxDelay {
			return nil, invalid("the delay is out of range")
		}
		if size += len(body) + metadata; len(body)+metadata > maxMessage || size > maxBatchBytes || len(b.Messages) > maxBatch {
			return nil, &failure{http.StatusRequestEntityTooLarge, 10204, "too large"}
		}
		msgs = append(msgs, &message{
			id: rand.Text(), contentType: contentType, body: body, sent: time.Now(), delay: delay, due: after(delay),
		})
	}
	q.messages = append(q.messages, msgs...)
	return nil, nil
}

// SendBytes adds a message with the content type bytes, which only a Worker can send.
func (a *API) SendBytes(queue string, body []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.queues[queue]
	q.messages = append(q.messages, &message{id: rand.Text(), contentType: "bytes", body: body, sent: time.Now()})
}

// SendDead adds a text message to a dead letter queue, as one that was delivered from it before.
func (a *API) SendDead(queue, body string, deliveries int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := &message{id: rand.Text(), contentType: "text", body: []byte(body), attempts: deliveries, sent: time.Now()}
	a.queues[queue].messages = append(a.queues[queue].messages, m)
}

// Backlog returns the number of messages in a queue.
func (a *API) Backlog(queue string) (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.queues[queue].messages {
		if !m.gone {
			n++
		}
	}
	return n
}

// Delays returns the delay that each message of a queue was last sent, leased or retried with.
func (a *API) Delays(queue string) []time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	var delays []time.Duration
	for _, m := range a.queues[queue].messages {
		if !m.gone {
			delays = append(delays, time.Duration(m.delay)*time.Second)
		}
	}
	return delays
}

type pull struct {
	BatchSize    int `json:"batch_size"`
	VisibilityMs int `json:"visibility_timeout_ms"`
}

func (a *API) pull(_ *http.Request, q *queue, p pull) (object, *failure) {
	if len(q.Consumers) == 0 || p.BatchSize > maxBatch || p.VisibilityMs > maxVisibility {
		return nil, invalid("the queue has no pull consumer, or a setting is out of range")
	}
	c, now, pulled := q.Consumers[0], time.Now(), []object{}
	for _, m := range q.messages {
		switch {
		case m.gone || m.due.After(now):
		case now.After(m.sent.Add(time.Duration(q.Settings.Retention) * time.Second)):
			m.gone = true
		case m.attempts > c.Settings.MaxRetries:
			if dead := a.queues[c.DeadLetterQueue]; dead != nil {
				dead.messages = append(dead.messages, &message{id: m.id, contentType: m.contentType, body: m.body, sent: now})
			}
			m.gone = true
		case len(pulled) < cmp.Or(p.BatchSize, 5):
			lease := time.Duration(cmp.Or(p.VisibilityMs, 30_000)) * time.Millisecond
			m.delay, m.due = int(lease/time.Second), now.Add(lease)
			pulled = append(pulled, a.deliver(q, m))
		}
	}
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.gone })
	return object{"result": object{"messages": pulled, "message_backlog_count": len(q.messages)}}, nil
}

func (a *API) deliver(q *queue, m *message) object {
	lease, body := rand.Text(), string(m.body)
	m.attempts++
	q.leases[lease] = m
	if m.contentType == "bytes" || m.contentType == "json" && !a.PlainJSON {
		body = base64.StdEncoding.EncodeToString(m.body)
	}
	attempts := m.attempts
	if a.ZeroBased {
		attempts--
	}
	return object{
		"id": m.id, "body": body, "attempts": attempts, "timestamp_ms": m.sent.UnixMilli(),
		"lease_id": lease, "metadata": object{"CF-Content-Type": m.contentType},
	}
}

type verdict struct {
	LeaseID      string `json:"lease_id"`
	DelaySeconds *int   `json:"delay_seconds"`
}

// ack accepts a late lease, as Cloudflare does.
func (a *API) ack(_ *http.Request, q *queue, v struct{ Acks, Retries []verdict }) (object, *failure) {
	if slices.ContainsFunc(v.Retries, func(r verdict) bool {
		return r.DelaySeconds != nil && (*r.DelaySeconds < 0 || *r.DelaySeconds > maxDelay)
	}) {
		return nil, invalid("the delay is out of range")
	}
	warnings := map[string]string{}
	apply := func(verdicts []verdict, do func(*message, verdict)) (n int) {
		for _, each := range verdicts {
			if m := q.leases[each.LeaseID]; m == nil || a.Drop != nil && a.Drop(each.LeaseID) {
				warnings[each.LeaseID] = "not applied"
			} else {
				do(m, each)
				n++
			}
		}
		return n
	}
	acked := apply(v.Acks, func(m *message, _ verdict) { m.gone = true })
	retried := apply(v.Retries, func(m *message, r verdict) {
		m.delay = *cmp.Or(r.DelaySeconds, &q.Consumers[0].Settings.RetryDelay)
		m.due = after(m.delay)
	})
	return object{"result": object{"ackCount": acked, "retryCount": retried, "warnings": warnings}}, nil
}
