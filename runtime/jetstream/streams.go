package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	durable         = "qgen"
	errStreamCreate = 10049
)

// A stream is one that exists, and fits its queue.
type stream struct {
	name, subject string
	created       int64
	schedules     bool // whether it can hold a delayed message
}

// later is the start of the subjects on which delayed messages wait.
func (s *stream) later() string { return s.subject + ".later." }

// stream creates the stream of q, or checks the one that is there. It never changes one.
func (b *Broker) stream(ctx context.Context, q driver.Queue) (*stream, error) {
	if s, ok := b.streams.Load(q); ok {
		return s.(*stream), nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	s := &stream{name: "qgen-" + b.rename(q.Name), subject: "qgen." + b.rename(q.Name)}
	found, err := b.js.Stream(ctx, s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{
			Name: s.name, Subjects: []string{s.subject, s.later() + "*"}, MaxAge: q.Retention, Replicas: b.replicas,
			Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		}
		if b.canSchedule() { // which the server allows only with DiscardOld; without limits, neither discards
			config.AllowMsgSchedules, config.Discard = true, jetstream.DiscardOld
		}
		found, err = b.createStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("jetstream: the stream %s: %w", s.name, err)
	}

	c := found.CachedInfo().Config
	var d differences
	d.need(slices.Contains(c.Subjects, s.subject), "its subjects must include %s", s.subject)
	d.need(c.Retention == jetstream.WorkQueuePolicy, "its retention policy must be a work queue")
	d.need(c.Storage == jetstream.FileStorage, "its storage must be files")
	d.need(c.MaxAge == 0 || q.Retention > 0 && c.MaxAge >= q.Retention, "its max age (%v) must be at least the queue's retention (%v)", c.MaxAge, q.Retention)
	d.need(c.MaxMsgsPerSubject <= 0 && (c.Discard == jetstream.DiscardNew || c.MaxMsgs <= 0 && c.MaxBytes <= 0), "it must not discard old messages at a limit")
	d.need(c.Replicas >= b.replicas, "it must have at least %d replicas", b.replicas)
	d.need(!c.NoAck, "it must acknowledge messages")
	if err := d.err("the stream " + s.name); err != nil {
		return nil, err
	}
	s.created = found.CachedInfo().Created.UnixMilli()
	s.schedules = c.AllowMsgSchedules && slices.Contains(c.Subjects, s.later()+"*")
	b.streams.Store(q, s)
	return s, nil
}

func (b *Broker) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	for try := 1; ; try++ {
		created, err := b.js.CreateStream(ctx, config)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return b.js.Stream(ctx, config.Name)
		}
		// A server that is deleting its last stream can remove the folder from under a new one.
		if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != errStreamCreate || try == 3 {
			return created, err
		}
	}
}

func (b *Broker) canSchedule() bool {
	var major, minor int
	_, _ = fmt.Sscanf(b.conn.ConnectedServerVersion(), "%d.%d", &major, &minor) // what cannot be read counts as old
	return major > 2 || major == 2 && minor >= 12
}

func consumerConfig(s *stream, lease time.Duration) *jetstream.ConsumerConfig {
	return &jetstream.ConsumerConfig{
		Durable: durable, FilterSubject: s.subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease,
		MaxDeliver:    -1, // the server would drop the message without a dead letter
		MaxAckPending: -1, // messages that back off count as pending, and would stop new ones
	}
}

// consumer creates the durable consumer of a stream from config, or checks the one that is there.
func (b *Broker) consumer(ctx context.Context, s *stream, config *jetstream.ConsumerConfig, lease time.Duration) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	// The look comes first: before version 2.10, creating a consumer that exists rewrites it.
	found, err := b.js.Consumer(ctx, s.name, durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		found, err = b.js.CreateConsumer(ctx, s.name, *config)
		if err != nil { // perhaps another process was first
			if other, otherErr := b.js.Consumer(ctx, s.name, durable); otherErr == nil {
				found, err = other, nil
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("jetstream: the consumer %s of the stream %s: %w", durable, s.name, err)
	}

	c := found.CachedInfo().Config
	var d differences
	d.need(c.AckPolicy == jetstream.AckExplicitPolicy, "its ack policy must be explicit")
	d.need(c.FilterSubject == s.subject || c.FilterSubject == "" && len(c.FilterSubjects) == 0 && !s.schedules, "its filter must be %s", s.subject)
	d.need(c.AckWait >= lease, "its ack wait (%v) must be at least Config.Lease (%v)", c.AckWait, lease)
	d.need(c.MaxDeliver < 0, "its max deliver (%d) must be -1", c.MaxDeliver)
	d.need(c.MaxAckPending < 0, "its max ack pending (%d) must be -1", c.MaxAckPending)
	d.need(len(c.BackOff) == 0 && !c.HeadersOnly, "it must have no back-off, and deliver bodies")
	d.need(c.MaxRequestBatch == 0 || c.MaxRequestBatch >= driver.MaxBatchCount, "its max batch must be at least %d", driver.MaxBatchCount)
	return found, d.err(fmt.Sprintf("the consumer %s of the stream %s", durable, s.name))
}

// differences are the ways in which what is on the server could lose or stall a message.
type differences []string

func (d *differences) need(holds bool, format string, args ...any) {
	if !holds {
		*d = append(*d, fmt.Sprintf(format, args...))
	}
}

func (d differences) err(what string) error {
	if len(d) == 0 {
		return nil
	}
	return fmt.Errorf("jetstream: %s differs from what the queue needs, and qgen does not change it: %s", what, strings.Join(d, "; "))
}
