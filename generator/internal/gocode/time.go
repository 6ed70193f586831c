package gocode

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// This file writes the values, the methods and the comments that come from cancellable, schedule and breaker.

// writeCancel writes the method of a producer that cancels the message of r.
func (s senderType) writeCancel(f *jen.File, discriminator string, r *spec.Route) {
	names := gonames.Message(r.Message)
	fields := selectors(cancelFields(discriminator, r))
	doc := "removes the messages with the key of msg that were sent with a delay and are still waiting, " +
		"and reports whether there were any. It reads only " + fields + " of msg.\n\n" +
		"A removed message never runs, and its key can be sent again. A message that has already been fetched, " +
		"or relayed to a broker, is not removed."
	args := []jen.Code{jen.Id("ctx"), jen.Id("p").Dot("sender"), jen.Id(s.target), jen.Id(names.Var), jen.Id("msg")}
	s.declareMethod(f, names.Cancel, doc).
		Params(contextParam(), jen.Id("msg").Id(names.Type)).Params(jen.Id("removed").Bool(), jen.Err().Error()).
		Block(jen.Return(runtimeName("Cancel").Call(args...)))
}

// cancelFields returns the fields that say which messages a cancel is for: those of the key and, for a message
// with several tags, the one that holds the tag.
func cancelFields(discriminator string, r *spec.Route) []spec.Path {
	fields := slices.Clone(r.Message.Key)
	for _, f := range r.Message.Fields {
		inKey := slices.ContainsFunc(fields, func(p spec.Path) bool { return p[0] == f })
		if len(r.Tags) > 1 && f.Name == discriminator && !inKey {
			fields = append(fields, spec.Path{f})
		}
	}
	return fields
}

func scheduleValue(s *spec.Schedule) jen.Code {
	return jen.Qual(cronPath, "Schedule").Values(
		keyed("Cron", jen.Lit(s.Cron)),
		keyed("TimeZone", jen.Lit(s.TimeZone)),
		keyed("Field", jen.Lit(s.Field.Name)),
	)
}

func breakerValue(b *spec.Breaker) jen.Code {
	return runtimeName("Breaker").Values(keyed("Failures", jen.Lit(b.Failures)), keyed("Pause", durationValue(b.Pause)))
}

// describeCancellableSends says what the producer of a cancellable queue must know. It is empty for other queues.
func describeCancellableSends(q *spec.Queue) string {
	if !q.Cancellable {
		return ""
	}
	return "The queue is cancellable, so neither a delayed send nor a cancel can go through a bare broker."
}

// describeSchedule says when the handler of a queue is called. It is empty for a queue without a schedule.
func describeSchedule(q *spec.Queue) string {
	if q.Schedule == nil {
		return ""
	}
	return "A message is sent " + q.Schedule.Times.Words() + ". Its " + gonames.Field(q.Schedule.Field) +
		" is the time of that tick, however late it is handled. After downtime, only the last missed tick is sent."
}

// describeTicks returns the sentence about a schedule for the constructor of a consumer, or "".
func describeTicks(q *spec.Queue) string {
	if q.Schedule == nil {
		return ""
	}
	return " It also sends the ticks of the queue's schedule, each once however many processes run it."
}

// describeTickSends says what the producer of a queue with a schedule is for. It is empty for other queues.
func describeTickSends(q *spec.Queue) string {
	if q.Schedule == nil {
		return ""
	}
	return "The queue's consumer sends the ticks of its schedule, so a producer is needed only for an extra run. " +
		"A message with the same " + gonames.Field(q.Schedule.Field) + " as a tick is a duplicate of it."
}

// describeBreaker says when a handler's errors pause its queue. It is empty for a consumer without a breaker.
func describeBreaker(c *spec.Consumer) string {
	if c.Breaker == nil {
		return ""
	}
	return fmt.Sprintf("After %s, the queue pauses, and one message is tried every %s until one succeeds. "+
		"A [runtime.Permanent] error does not count, so return one for a fault of the message itself.",
		c.Breaker.DescribeFailures(), duration.Format(c.Breaker.Pause))
}
