// Package wrangler turns a spec into the queue settings of a Cloudflare Worker, compares the two,
// and starts a spec from such settings.
package wrangler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/worker"
)

// Queues is the "queues" member of a wrangler file.
type Queues struct {
	Producers []Producer `json:"producers"`
	Consumers []Consumer `json:"consumers,omitempty"`
}

// A Producer is a queue binding.
type Producer struct {
	Binding       string  `json:"binding"`
	Queue         string  `json:"queue"`
	DeliveryDelay float64 `json:"delivery_delay,omitempty"`
	at            spec.Pos
}

// A Consumer makes the Worker read a queue. Nil stands for Cloudflare's default.
type Consumer struct {
	Queue           string   `json:"queue"`
	Type            string   `json:"type,omitempty"`
	MaxBatchSize    *float64 `json:"max_batch_size,omitempty"`
	MaxBatchTimeout *float64 `json:"max_batch_timeout,omitempty"`
	MaxRetries      *float64 `json:"max_retries,omitempty"`
	RetryDelay      *float64 `json:"retry_delay,omitempty"`
	MaxConcurrency  *float64 `json:"max_concurrency,omitempty"`
	DeadLetterQueue string   `json:"dead_letter_queue,omitempty"`
	at              spec.Pos
}

const (
	defaultRetries = 3
	// A dead letter queue holds the last copy of a message, so its consumer gets the most that Cloudflare allows.
	deadRetries = 100
)

// deadRetryDelay returns the seconds with which the retries of q's dead letter queue fit its retention.
func deadRetryDelay(q *spec.Queue) int {
	return int(min(q.Retention/deadRetries, time.Hour) / time.Second)
}

func (c Consumer) retryDelay() time.Duration { return seconds(*cmp.Or(c.RetryDelay, new(0.0))) }

// seconds converts a setting, of which no more than a day is valid.
func seconds(n float64) time.Duration { return time.Duration(min(n, 86_400)) * time.Second }

func (c Consumer) retries() int { return int(*cmp.Or(c.MaxRetries, new(float64(defaultRetries)))) }

// FromSpec returns the settings that s needs.
func FromSpec(s *spec.Spec) (out Queues) {
	for _, q := range s.Queues {
		out.Producers = append(out.Producers, Producer{Binding: worker.Binding(q.Name), Queue: q.Name})
		c := q.Consumer
		if c == nil {
			continue
		}
		main := Consumer{
			Queue: q.Name, DeadLetterQueue: q.DeadLetterQueue(),
			MaxBatchSize: new(float64(c.MaxBatchSize)), MaxBatchTimeout: new(float64(c.MaxBatchTimeout / time.Second)),
			MaxRetries: new(float64(c.MaxRetries)), RetryDelay: new(float64((c.Backoff.Initial + time.Second - 1) / time.Second)),
		}
		if c.MaxConcurrency > 0 {
			main.MaxConcurrency = new(float64(c.MaxConcurrency))
		}
		out.Consumers = append(out.Consumers, main, Consumer{
			Queue: main.DeadLetterQueue, MaxRetries: new(float64(deadRetries)), RetryDelay: new(float64(deadRetryDelay(q))),
		})
	}
	return out
}

// Instructions returns the shell commands that create the queues of s, as a text for a person.
// Retention is no part of a wrangler file.
func Instructions(s *spec.Spec) string {
	text, needsPaidPlan := "Create the queues once:\n", false
	for _, q := range s.Queues {
		names := []string{q.Name}
		if q.Consumer != nil {
			names = append(names, q.DeadLetterQueue())
		}
		flag := "" // Cloudflare's own default is the spec's, or on the Free plan the most that it allows.
		if q.Retention != defaultRetention {
			flag = fmt.Sprintf(" --message-retention-period-secs %d", q.Retention/time.Second)
			needsPaidPlan = needsPaidPlan || q.Retention > freeRetention
		}
		for _, name := range names {
			text += "  npx wrangler queues create " + name + flag + "\n"
		}
	}
	if needsPaidPlan {
		text += "On the Free plan, set retention: 24h in the spec first; Cloudflare refuses a longer one.\n"
	}
	return text
}
