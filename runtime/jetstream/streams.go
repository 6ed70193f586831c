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
	durable = "qgen"
	// streamLifetime is how long the settings of a stream are trusted after they were read.
	streamLifetime = time.Minute
)

// A stream is what the server said of a queue's stream. It is not changed afterwards.
type stream struct {
	name, subject string
	config        jetstream.StreamConfig
	created       int64
	meanSize      int  // of the messages that it held, or 0 if it was empty
	schedules     bool // whether it can hold a delayed message
	replicas      int  // how many it must have

	read       time.Time
	reconnects uint64 // of the link, when it was read
}

// knownStream returns the stream of a queue if it was read lately, and on this connection. Otherwise it returns nil.
func (b *Broker) knownStream(queue string) *stream {
	known, ok := b.streams.Load(queue)
	if !ok {
		return nil
	}
	s := known.(*stream)
	if time.Since(s.read) > streamLifetime || s.reconnects != b.link.reconnects() {
		return nil
	}
	return s
}

// openStream reads the stream of q, or creates it with q.Retention as its max age. It never changes one.
func (b *Broker) openStream(ctx context.Context, q driver.Queue) (*stream, error) {
	s := &stream{
		name: "qgen-" + b.rename(q.Name), subject: "qgen." + b.rename(q.Name), replicas: b.replicas,
		read: time.Now(), reconnects: b.link.reconnects(),
	}
	found, err := b.findStream(ctx, s.name)
	missing := errors.Is(err, jetstream.ErrStreamNotFound)
	if missing {
		config := jetstream.StreamConfig{
			Name: s.name, Subjects: []string{s.subject, s.later() + "*"}, MaxAge: q.Retention, Replicas: b.replicas,
			Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		}
		if b.link.atLeast(2, 12) {
			// The server allows schedules only with DiscardOld. Without limits, neither policy discards.
			config.AllowMsgSchedules, config.Discard = true, jetstream.DiscardOld
		}
		found, err = b.createStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", s.name, err)
	}
	b.restoreMarker(ctx, missing)

	info := found.CachedInfo()
	s.config = info.Config
	s.created = info.Created.UnixMilli()
	s.meanSize = int(info.State.Bytes / max(info.State.Msgs, 1))
	s.schedules = s.config.AllowMsgSchedules && slices.Contains(s.config.Subjects, s.later()+"*")
	b.streams.Store(q.Name, s)
	return s, nil
}

// fits returns an error if s could lose or stall a message of q. Its max age is compared only if withMaxAge is set.
func (s *stream) fits(q driver.Queue, withMaxAge bool) error {
	c := &s.config
	var d differences
	d.need(c.Retention == jetstream.WorkQueuePolicy, "its retention policy must be a work queue")
	d.need(c.Storage == jetstream.FileStorage, "its storage must be files")
	d.need(c.PersistMode == jetstream.DefaultPersistMode,
		"its persist mode must not be async, which confirms a message before it is written")
	d.need(c.MaxMsgsPerSubject <= 0 && (c.Discard == jetstream.DiscardNew || c.MaxMsgs <= 0 && c.MaxBytes <= 0),
		"it must not discard old messages at a limit")
	d.need(!c.NoAck, "it must acknowledge messages")
	d.need(!c.Sealed, "it must not be sealed")
	d.need(!c.AllowMsgCounter, "it must hold messages, not counters")
	// The following are formatted only when they fail, as this runs for each send.
	if !slices.Contains(c.Subjects, s.subject) {
		d.add("its subjects must include %s", s.subject)
	}
	if s.movesMessages() {
		d.add("its subject transform must leave %s alone, or the consumer never sees the messages", s.subject)
	}
	if c.Replicas < s.replicas {
		d.add("it must have at least %d replicas", s.replicas)
	}
	if withMaxAge && c.MaxAge != 0 && (q.Retention <= 0 || c.MaxAge < q.Retention) {
		d.add("its max age (%v) must be at least the queue's retention (%v)", c.MaxAge, q.Retention)
	}
	return d.err("the stream", s.name)
}

// movesMessages reports whether the stream stores the queue's messages under another subject than they were sent to.
func (s *stream) movesMessages() bool {
	t := s.config.SubjectTransform
	if t == nil || t.Destination == "" || t.Destination == t.Source {
		return false
	}
	if s.schedules && matches(t.Source, s.later()+"any") {
		return true
	}
	return matches(t.Source, s.subject) && t.Destination != s.subject
}

// matches reports whether a subject fits a pattern with wildcards. An empty pattern fits all.
func matches(pattern, subject string) bool {
	if pattern == "" {
		return true
	}
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, want := range wanted {
		switch {
		case i == len(tokens):
			return false
		case want == ">":
			return true
		case want != "*" && want != tokens[i]:
			return false
		}
	}
	return len(wanted) == len(tokens)
}

func (b *Broker) findStream(ctx context.Context, name string) (jetstream.Stream, error) {
	return ask(ctx, b.link, "STREAM.INFO."+name, func(ctx context.Context) (jetstream.Stream, error) {
		return b.js.Stream(ctx, name)
	})
}

// createStream returns the stream that it has created, or the one that another process was quicker to create.
func (b *Broker) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	create := func(ctx context.Context) (jetstream.Stream, error) { return b.js.CreateStream(ctx, config) }
	for try := 1; ; try++ {
		created, err := ask(ctx, b.link, "STREAM.CREATE."+config.Name, create)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return b.awaitStream(ctx, config.Name)
		}
		// A server that is deleting its last stream can remove the folder from under a new one.
		if !hasCode(err, codeStreamCreate) || try == 3 {
			return created, err
		}
	}
}

// awaitStream reads a stream that is known to exist. A cluster denies that until the stream's servers have set it up.
func (b *Broker) awaitStream(ctx context.Context, name string) (jetstream.Stream, error) {
	deadline := time.Now().Add(requestTimeout)
	for {
		found, err := b.findStream(ctx, name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) || time.Now().After(deadline) || !sleep(ctx, pingEvery) {
			return found, err
		}
	}
}

func consumerConfig(s *stream, lease time.Duration) *jetstream.ConsumerConfig {
	return &jetstream.ConsumerConfig{
		Durable: durable, FilterSubject: s.subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease,
		MaxDeliver:    -1, // the server would drop the message without a dead letter
		MaxAckPending: -1, // messages that back off count as pending, and would stop new ones
	}
}

func (b *Broker) findConsumer(ctx context.Context, stream string) (jetstream.Consumer, error) {
	return ask(ctx, b.link, "CONSUMER.INFO."+stream, func(ctx context.Context) (jetstream.Consumer, error) {
		return b.js.Consumer(ctx, stream, durable)
	})
}

// openConsumer creates the durable consumer of a stream from config, or checks the one that is there.
func (b *Broker) openConsumer(
	ctx context.Context, s *stream, config *jetstream.ConsumerConfig, lease time.Duration,
) (*jetstream.ConsumerInfo, error) {
	// It is read first: before version 2.10, creating a consumer that exists rewrites it.
	found, err := b.findConsumer(ctx, s.name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		found, err = ask(ctx, b.link, "CONSUMER.CREATE."+s.name, func(ctx context.Context) (jetstream.Consumer, error) {
			return b.js.CreateConsumer(ctx, s.name, *config)
		})
		if err != nil { // perhaps another process was first
			if other, otherErr := b.findConsumer(ctx, s.name); otherErr == nil {
				found, err = other, nil
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the consumer %s of the stream %s: %w", durable, s.name, err)
	}

	c := found.CachedInfo().Config
	var d differences
	d.need(c.AckPolicy == jetstream.AckExplicitPolicy, "its ack policy must be explicit")
	d.need(c.FilterSubject == s.subject || c.FilterSubject == "" && len(c.FilterSubjects) == 0 && !s.schedules,
		"its filter must be %s", s.subject)
	d.need(c.AckWait >= lease, "its ack wait (%v) must be at least Config.Lease (%v)", c.AckWait, lease)
	d.need(c.MaxDeliver < 0, "its max deliver (%d) must be -1", c.MaxDeliver)
	d.need(c.MaxAckPending < 0, "its max ack pending (%d) must be -1", c.MaxAckPending)
	d.need(len(c.BackOff) == 0 && !c.HeadersOnly, "it must have no back-off, and deliver bodies")
	d.need(c.MaxRequestBatch == 0 || c.MaxRequestBatch >= driver.MaxBatchCount,
		"its max batch must be at least %d", driver.MaxBatchCount)
	d.need(c.PriorityPolicy == jetstream.PriorityPolicyNone, "it must have no priority groups")
	return found.CachedInfo(), d.err("the consumer "+durable+" of the stream", s.name)
}

// differences are the ways in which what is on the server could lose or stall a message.
type differences []string

func (d *differences) add(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }

func (d *differences) need(holds bool, format string, args ...any) {
	if !holds {
		d.add(format, args...)
	}
}

func (d differences) err(what, name string) error {
	if len(d) == 0 {
		return nil
	}
	return misconfigured("%s %s differs from what the queue needs, and qgen does not change it: %s",
		what, name, strings.Join(d, "; "))
}
