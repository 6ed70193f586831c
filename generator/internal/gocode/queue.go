package gocode

import (
	"fmt"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

func queue(f *jen.File, q *spec.Queue) {
	items := []jen.Code{
		keyed("Name", jen.Lit(q.Name)),
		keyed("Retention", duration(q.Retention)),
		keyed("MaxMessageSize", jen.Lit(q.MaxMessageSize)),
	}
	if q.Wire().KeyedByID {
		items = append(items, keyed("KeyedByID", jen.True()))
	}
	if q.Discriminator != "" {
		var tags []jen.Code
		for _, r := range q.Routes {
			tags = append(tags, jen.Lit(r.Message.Name).Op(":").Add(stringList(r.Tags)))
		}
		items = append(items,
			keyed("Discriminator", jen.Lit(q.Discriminator)),
			keyed("Tags", jen.Map(jen.String()).Index().String().Add(lines("{", "}", tags...))))
	}
	declare(f).Var().Id(queueVar(q)).Op("=").Op("&").Add(wire("Queue")).Add(lines("{", "}", items...))
}

func ctxParam() jen.Code { return jen.Id("ctx").Qual("context", "Context") }

func producer(f *jen.File, q *spec.Queue) {
	name := q.GoName + "Producer"
	declare(f, name+" sends to the queue "+q.Name+".", q.Doc).Type().Id(name).Struct(jen.Id("sender").Add(rt("Sender")))
	declare(f, "New"+name+" returns a producer that sends through a broker, or in a transaction.").
		Func().Id("New" + name).Params(jen.Id("sender").Add(rt("Sender"))).Id(name).Block(
		jen.Return(jen.Id(name).Values(jen.Id("sender"))))

	method := func(method, doc string) *jen.Statement {
		return declare(f, method+" "+doc).Func().Params(jen.Id("p").Id(name)).Id(method)
	}
	send := func(name, doc, function string, param jen.Code, args ...jen.Code) {
		args = append([]jen.Code{jen.Id("ctx"), jen.Id("p").Dot("sender"), jen.Id(queueVar(q))}, args...)
		method(name, doc).Params(ctxParam(), param, jen.Id("opts").Op("...").Add(rt("SendOption"))).Error().Block(
			jen.Return(rt(function).Call(append(args, jen.Id("opts"))...)))
	}
	for _, r := range q.Routes {
		m := r.Message
		send("Send"+m.GoName, "checks msg and sends it."+tagNote(q, r), "Send",
			jen.Id("msg").Id(m.GoName), jen.Id(messageVar(m)), jen.Id("msg"))
		send("Send"+m.GoName+"Batch", "checks all of msgs, and sends them. Its error is a [*runtime.BatchError].", "SendBatch",
			jen.Id("msgs").Index().Id(m.GoName), jen.Id(messageVar(m)), jen.Id("msgs"))
		if len(m.Key) > 0 {
			method(m.GoName+"Key", "checks msg and returns its idempotency key on this queue.").
				Params(jen.Id("msg").Id(m.GoName)).Params(jen.String(), jen.Error()).Block(
				jen.Return(jen.Id(messageVar(m)).Dot("KeyOf").Call(jen.Id(queueVar(q)), jen.Id("msg"))))
		}
	}
	send("SendRaw", "sends body byte for byte, and leaves checking it to the consumer.", "SendRaw",
		jen.Id("body").Index().Byte(), jen.Id("body"))
}

func tagNote(q *spec.Queue, r *spec.Route) string {
	var quoted []string
	for _, tag := range r.Tags {
		quoted = append(quoted, strconv.Quote(tag))
	}
	switch len(quoted) {
	case 0:
		return ""
	case 1:
		return " Its " + q.Discriminator + " is " + quoted[0] + "."
	}
	return " Its " + q.Discriminator + " must be " + series(quoted, "or") + "."
}

// promise says what a queue's handler can rely on, and what it must do.
func promise(c *spec.Consumer) string {
	switch {
	case !c.External && c.GroupCommit:
		return "What a method writes and sends through tx commits exactly once for each key. A method may run again when another message of its batch fails, so it must have no other effect."
	case !c.External:
		return "What a method writes and sends through tx commits exactly once for each key."
	case c.HoldInDoubt:
		return "A method is never run again for a key unless its error is a [runtime.NotDone] or a [runtime.RetryAfter]. After any other failure a person decides."
	}
	return "A method runs again for a key if it failed or its outcome is unknown, so it must pass d.Key to the system that it calls."
}

func consumer(f *jen.File, q *spec.Queue) {
	c, name := q.Consumer, q.GoName+"Handler"
	var methods []jen.Code
	args := []jen.Code{jen.Id(queueVar(q)), rt("Settings").Add(lines("{", "}", settings(c)...))}
	for _, r := range q.Routes {
		m, effect, tx := r.Message, "Transactional", jen.Id("tx").Add(rt("Tx"))
		if c.External {
			effect, tx = "External", jen.Null()
		}
		methods = append(methods, jen.Id("Handle"+m.GoName).Params(ctxParam(), tx, jen.Id("msg").Id(m.GoName), jen.Id("d").Add(rt("Delivery"))).Error())
		args = append(args, rt(effect).Call(jen.Id(messageVar(m)), jen.Id("h").Dot("Handle"+m.GoName)))
	}
	declare(f, name+" handles the messages of the queue "+q.Name+", several at once.", promise(c)).Type().Id(name).Interface(methods...)
	declare(f, "New"+q.GoName+"Consumer returns the consumer of the queue "+q.Name+", for [runtime.Run].").
		Func().Id("New" + q.GoName + "Consumer").Params(jen.Id("h").Id(name)).Add(rt("Consumer")).Block(
		jen.Return(rt("NewConsumer").Add(lines("(", ")", args...))))
}

func settings(c *spec.Consumer) []jen.Code {
	backoff := []jen.Code{
		keyed("Initial", duration(c.Backoff.Initial)),
		keyed("Factor", jen.Id(fmt.Sprint(c.Backoff.Factor))),
		keyed("Max", duration(c.Backoff.Max)),
	}
	if c.Backoff.Jitter > 0 {
		backoff = append(backoff, keyed("Jitter", jen.Lit(c.Backoff.Jitter)))
	}
	var items []jen.Code
	add := func(set bool, name string, value jen.Code) {
		if set {
			items = append(items, keyed(name, value))
		}
	}
	add(true, "MaxRetries", jen.Lit(c.MaxRetries))
	add(true, "Backoff", rt("Backoff").Values(backoff...))
	add(true, "Timeout", duration(c.Timeout))
	add(true, "MaxBatchSize", jen.Lit(c.MaxBatchSize))
	add(true, "MaxBatchTimeout", duration(c.MaxBatchTimeout))
	add(c.MaxConcurrency > 0, "MaxConcurrency", jen.Lit(c.MaxConcurrency))
	add(c.RateInterval > 0, "RateInterval", duration(c.RateInterval))
	add(c.KeepClaims > 0, "KeepClaims", duration(c.KeepClaims))
	add(c.DeadLetterQueue != "", "DeadLetterQueue", jen.Lit(c.DeadLetterQueue))
	add(c.HoldInDoubt, "HoldInDoubt", jen.True())
	add(c.DropPermanent, "DropPermanent", jen.True())
	add(c.IgnoreUnknownTags, "IgnoreUnknownTags", jen.True())
	add(c.GroupCommit, "GroupCommit", jen.True())
	return items
}
