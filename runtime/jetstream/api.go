package jetstream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// apiPrefix starts the subject of each request to the JetStream API.
	apiPrefix = "$JS.API."
	// consumerName is the name of the one durable consumer that each queue's stream has.
	consumerName = "qgen"
)

// An api reads and creates streams and consumers. Its connection decides how long each request is waited for.
type api struct {
	conn connection
	js   jetstream.JetStream
}

// callAPI makes a call that is safe to repeat. The operation is the part of its subject after apiPrefix.
// A cluster drops requests about a stream or a consumer that is being created or is electing a leader, so a call
// that gets no answer within about a second is repeated once.
func callAPI[T any](
	ctx context.Context, conn connection, operation string, call func(context.Context) (T, error),
) (T, error) {
	var answer T
	send := func(ctx context.Context) (err error) {
		answer, err = call(ctx)
		return err
	}
	err := conn.do(ctx, request{subject: apiPrefix + operation, timeout: time.Second}, send)
	if errors.Is(err, errNoAnswer) {
		err = conn.do(ctx, request{subject: apiPrefix + operation}, send)
	}
	return answer, err
}

func (a api) accountInfo(ctx context.Context) (*jetstream.AccountInfo, error) {
	return callAPI(ctx, a.conn, "INFO", a.js.AccountInfo)
}

func (a api) findStream(ctx context.Context, name string) (jetstream.Stream, error) {
	return callAPI(ctx, a.conn, "STREAM.INFO."+name, func(ctx context.Context) (jetstream.Stream, error) {
		return a.js.Stream(ctx, name)
	})
}

// createStream returns the stream that it has created, or the one that another process has created first.
func (a api) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	create := func(ctx context.Context) (jetstream.Stream, error) { return a.js.CreateStream(ctx, config) }
	for try := 1; ; try++ {
		created, err := callAPI(ctx, a.conn, "STREAM.CREATE."+config.Name, create)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return a.awaitStream(ctx, config.Name)
		}
		// A server that is deleting its last stream can remove the folder in which it is creating a new one.
		if !hasCode(err, codeStreamCreate) || try == 3 {
			return created, err
		}
	}
}

// awaitStream reads a stream that is known to exist. A cluster reports it missing until its servers have set it up.
func (a api) awaitStream(ctx context.Context, name string) (jetstream.Stream, error) {
	deadline := time.Now().Add(requestTimeout)
	for {
		found, err := a.findStream(ctx, name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) || time.Now().After(deadline) {
			return found, err
		}
		if !wait.Sleep(ctx, pingEvery) {
			return found, err
		}
	}
}

// countBySubject reads a stream, with the number of its messages on each subject that matches filter.
func (a api) countBySubject(ctx context.Context, name, filter string) (jetstream.Stream, *jetstream.StreamInfo, error) {
	stream, err := a.findStream(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	info, err := callAPI(ctx, a.conn, "STREAM.INFO."+name, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	})
	return stream, info, err
}

// message reads a stored message by its sequence number, without delivering it.
func (a api) message(
	ctx context.Context, stream jetstream.Stream, seq uint64, opts ...jetstream.GetMsgOpt,
) (*jetstream.RawStreamMsg, error) {
	return callAPI(ctx, a.conn, getOperation(stream), func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, seq, opts...)
	})
}

// lastMessage reads the latest stored message on a subject, without delivering it.
func (a api) lastMessage(
	ctx context.Context, stream jetstream.Stream, subject string,
) (*jetstream.RawStreamMsg, error) {
	return callAPI(ctx, a.conn, getOperation(stream), func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetLastMsgForSubject(ctx, subject)
	})
}

// getOperation returns the operation by which nats.go reads a message of stream.
func getOperation(stream jetstream.Stream) string {
	config := stream.CachedInfo().Config
	if config.AllowDirect {
		return "DIRECT.GET." + config.Name
	}
	return "STREAM.MSG.GET." + config.Name
}

func (a api) findConsumer(ctx context.Context, stream string) (jetstream.Consumer, error) {
	return callAPI(ctx, a.conn, "CONSUMER.INFO."+stream, func(ctx context.Context) (jetstream.Consumer, error) {
		return a.js.Consumer(ctx, stream, consumerName)
	})
}

// findOrCreateConsumer returns the durable consumer of a stream, and creates it from config if it is missing.
func (a api) findOrCreateConsumer(
	ctx context.Context, stream string, config *jetstream.ConsumerConfig,
) (jetstream.Consumer, error) {
	// The consumer is read first, because before version 2.10, creating a consumer that exists rewrites it.
	found, err := a.findConsumer(ctx, stream)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return found, err
	}

	create := func(ctx context.Context) (jetstream.Consumer, error) {
		return a.js.CreateConsumer(ctx, stream, *config)
	}
	created, createErr := callAPI(ctx, a.conn, "CONSUMER.CREATE."+stream, create)
	if createErr == nil {
		return created, nil
	}
	// Another process may have created it first.
	if found, err := a.findConsumer(ctx, stream); err == nil {
		return found, nil
	}
	return nil, createErr
}

func (a api) deleteConsumer(ctx context.Context, stream string) error {
	return a.conn.do(ctx, request{subject: apiPrefix + "CONSUMER.DELETE." + stream}, func(ctx context.Context) error {
		return a.js.DeleteConsumer(ctx, stream, consumerName)
	})
}
