package wrangler

import (
	"cmp"
	"math"
	"regexp"
	"time"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/runtime/worker"
)

const (
	maxBody  = 127_000
	wallTime = 15 * time.Minute
)

var queueName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckSpec reports what a spec asks for that Cloudflare may not give.
func CheckSpec(s *spec.Spec, findings *finding.List) {
	for _, q := range s.Queues {
		if q.MaxMessageSize > maxBody {
			findings.Add(finding.Error, "too-large-for-cloudflare", q.Pos, "Cloudflare takes bodies of %d bytes at most; lower the max_message_size of the queue %q", maxBody, q.Name)
		}
		c := q.Consumer
		if c == nil {
			continue
		}
		checkRetryWindow(q, findings)
		if c.Timeout > wallTime {
			findings.Add(finding.Warning, "timeout-outlasts-worker", q.Pos, "Cloudflare ends a batch after 15m, before the timeout of the queue %q; shorten it", q.Name)
		}
	}
}

type drift struct {
	*File
	findings  *finding.List
	consumers map[string]Consumer
}

func (d drift) errorf(rule string, at spec.Pos, format string, args ...any) {
	d.findings.Add(finding.Error, rule, at, format, args...)
}

// Drift reports where f would lose or strand the messages of s.
func Drift(s *spec.Spec, f *File, findings *finding.List) {
	d := drift{f, findings, map[string]Consumer{}}
	byBinding, byQueue := map[string]Producer{}, map[string]Producer{}
	for _, p := range f.Producers {
		d.checkName(p.at, p.Queue)
		byBinding[p.Binding], byQueue[p.Queue] = p, p
	}
	for _, c := range f.Consumers {
		d.checkRanges(c)
		d.consumers[c.Queue] = c
	}
	for _, q := range s.Queues {
		// The binding says what an environment calls the queue. Without one, it may add its own name.
		binding := worker.Binding(q.Name)
		p, bound := byBinding[binding]
		name := cmp.Or(p.Queue, d.consumers[q.Name].Queue, d.consumers[q.Name+"-"+f.Env].Queue, byQueue[q.Name+"-"+f.Env].Queue, q.Name)
		if other, exists := byQueue[name]; !bound && exists {
			d.errorf("missing-binding", other.at, "the queue %q is bound as %q, and generated code sends through %s; rename the binding, or add that one", name, other.Binding, binding)
		} else if !bound {
			d.errorf("missing-binding", d.consumers[name].at, "the queue %q has no producer binding; add %s%s", name, binding, f.EnvHint())
		}
		if q.Consumer != nil {
			d.checkDeliveryDelay(q, p)
			d.checkConsumer(q, name)
		}
	}
	if !f.Scheduled {
		findings.Add(finding.Warning, "no-schedule", spec.Pos{}, "there is no cron trigger, so nothing would repeat a lost alert or relay what the outbox still holds; add triggers.crons")
	}
}

func (d drift) checkName(at spec.Pos, name string) {
	if !queueName.MatchString(name) {
		d.errorf("invalid-setting", at, "%q cannot be the name of a queue; use up to 63 lower-case letters, digits and dashes", name)
	}
}

// checkRanges catches what wrangler lets through, and Cloudflare refuses on deploy.
func (d drift) checkRanges(c Consumer) {
	if d.checkName(c.at, c.Queue); c.DeadLetterQueue != "" {
		d.checkName(c.at, c.DeadLetterQueue)
	}
	if c.Type != "" && c.Type != "worker" {
		d.errorf("invalid-setting", c.at, "a wrangler file takes no consumer of the type %q; a pull consumer is made through the API, as by cloudflare.Broker.Provision", c.Type)
	}
	for _, r := range ranges(c) {
		if r.value != nil && !r.holds() {
			d.errorf("invalid-setting", c.at, "the %s of %q must be a whole number from %v to %v, not %v", r.key, c.Queue, r.min, r.max, *r.value)
		}
	}
}

type setting struct {
	key      string
	value    *float64
	min, max float64
}

func (s setting) holds() bool {
	return *s.value == math.Trunc(*s.value) && s.min <= *s.value && *s.value <= s.max
}

func ranges(c Consumer) []setting {
	return []setting{
		{"max_retries", c.MaxRetries, 0, 100}, {"retry_delay", c.RetryDelay, 0, 86_400}, {"max_batch_size", c.MaxBatchSize, 1, 100},
		{"max_batch_timeout", c.MaxBatchTimeout, 0, 60}, {"max_concurrency", c.MaxConcurrency, 1, 250},
	}
}

func (d drift) checkConsumer(q *spec.Queue, name string) {
	c, exists := d.consumers[name]
	if !exists {
		d.errorf("missing-consumer", spec.Pos{}, "the spec has a consumer for the queue %q, and this file has none; add one%s", name, d.EnvHint())
		return
	}
	if c.retries() < q.Consumer.MaxRetries {
		d.errorf("fewer-retries", c.at, "the queue %q gets %d retries here and %d in the spec, so Cloudflare gives up first; set max_retries to %[3]d", name, c.retries(), q.Consumer.MaxRetries)
	}
	if size := *cmp.Or(c.MaxBatchSize, new(10.0)); int(size) > q.Consumer.MaxBatchSize {
		d.findings.Add(finding.Warning, "larger-batches", c.at, "the queue %q has batches of %v here and %d in the spec; make them agree", name, size, q.Consumer.MaxBatchSize)
	}
	d.checkCrashRetries(q, c, min(c.retries(), q.Consumer.MaxRetries+crashRetries), q.Consumer.Backoff.Initial)
	dead, drained := d.consumers[c.DeadLetterQueue]
	switch {
	case c.DeadLetterQueue == "":
		d.errorf("no-dead-letter-queue", c.at, "the queue %q has no dead letter queue, so a message that crashes the Worker is deleted in the end; set dead_letter_queue to %q", name, q.DeadLetterQueue())
	case !drained:
		d.errorf("undrained-dead-letter-queue", c.at,
			"the dead letter queue %q has no consumer, so its messages expire without an alert; "+
				"add one with max_retries %d and retry_delay %d", c.DeadLetterQueue, deadRetries, deadRetryDelay(q))
	case name == q.Name && c.DeadLetterQueue != q.DeadLetterQueue():
		d.errorf("other-dead-letter-queue", c.at, "the dead letter queue of %q is %q here and %q in the spec; make them agree", name, c.DeadLetterQueue, q.DeadLetterQueue())
	default:
		d.checkDeadLetterQueue(q, dead)
	}
}
