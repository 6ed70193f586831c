package main

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// sendOptions are the flags of send that stand for a [runtime.SendOption].
type sendOptions struct {
	delay       age
	at          instant
	headerFlags []string

	header map[string]string // set by readFlags
}

func defineSendOptions(flags *pflag.FlagSet) *sendOptions {
	o := new(sendOptions)
	flags.Var(&o.delay, "delay", "keep the messages from their consumer for this long, at most 366d")
	flags.Var(&o.at, "at", "keep the messages from their consumer until this time, such as 2030-01-31T09:00:00Z")
	flags.StringArrayVar(&o.headerFlags, "header", nil, "give each message the header `NAME=VALUE`; may be repeated")
	return o
}

// An instant is the value of a flag such as --at.
type instant struct{ time.Time }

// Type implements pflag.Value.
func (instant) Type() string { return "TIME" }

// String implements pflag.Value.
func (i instant) String() string {
	if i.IsZero() {
		return ""
	}
	return i.Format(time.RFC3339Nano)
}

// Set implements pflag.Value.
func (i *instant) Set(text string) (err error) {
	i.Time, err = time.Parse(time.RFC3339, text)
	if err != nil {
		return errors.New("want a time with its zone, such as 2030-01-31T09:00:00Z or 2030-01-31T10:00:00+01:00")
	}
	return nil
}

func (o *sendOptions) isDelayed() bool { return o.delay > 0 || !o.at.IsZero() }

// readFlags returns an error if the flags break a limit, or contradict each other.
func (o *sendOptions) readFlags(ctx context.Context) error {
	switch {
	case o.delay > 0 && !o.at.IsZero():
		return cli.Usagef("pass either --delay or --at")
	case time.Duration(o.delay) > driver.MaxLongDelay:
		return cli.Usagef("--delay is %v, and the limit is 366d", o.delay)
	}

	var headers []runtime.SendOption
	for _, flag := range o.headerFlags {
		name, value, found := strings.Cut(flag, "=")
		if !found {
			return cli.Usagef("--header must be NAME=VALUE") // The text may be a secret.
		}
		headers = append(headers, runtime.Header(name, value))
	}
	// The runtime applies its own rules to the headers, in a send that goes nowhere.
	if err := runtime.SendRaw(ctx, headerReader{&o.header}, new(wire.Queue), nil, headers); err != nil {
		return cli.Usagef("--header: %v", errors.Unwrap(err))
	}
	return nil
}

// A headerReader is a sender that only keeps the header of a message.
type headerReader struct{ header *map[string]string }

func (headerReader) KeepsHeaders() {}

func (r headerReader) Send(_ context.Context, _ driver.Queue, batch []driver.Outgoing) error {
	*r.header = batch[0].Header
	return nil
}

// newOutgoing returns body as a message for q, whose route needs routeHeader.
func (o *sendOptions) newOutgoing(
	q *wire.Queue, body []byte, routeHeader map[string]string,
) (msg driver.Outgoing, err error) {
	msg = driver.Outgoing{Body: body, Delay: time.Duration(o.delay), At: o.at.Time, Header: routeHeader}
	if len(o.header) > 0 {
		msg.Header = maps.Clone(o.header)
		maps.Copy(msg.Header, routeHeader)
	}
	switch {
	case q.Order != nil:
		msg.OrderKey, err = q.OrderKey(body)
	case q.Cancellable && o.isDelayed():
		msg.CancelKey, err = q.ReadKey(body)
	}
	return msg, err
}
