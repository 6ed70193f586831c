package gocode

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// This file writes the methods and the comments that come from batch: true.

// batchMethod returns the signature of the method that handles a batch of one message, with its comment.
func batchMethod(message gonames.MessageNames) jen.Code {
	doc := message.HandleBatch + " gets the messages whose keys tx has claimed: at least one, and no duplicates. " +
		"The delivery of msgs[i] is ds[i]. Returning nil marks all of them as done."
	return comment(doc).Id(message.HandleBatch).Params(
		contextParam(),
		jen.Id("tx").Add(runtimeName("Tx")),
		jen.Id("msgs").Index().Id(message.Type),
		jen.Id("ds").Index().Add(runtimeName("Delivery")),
	).Error()
}

// describeBatches says what a call of a batch handler holds, and what follows its error. It is empty for other
// handlers.
func describeBatches(q *spec.Queue) string {
	c := q.Consumer
	if !c.Batch {
		return ""
	}
	if c.MaxCallSize() == 1 {
		return "With the queue's settings, each call holds only one message."
	}

	size := fmt.Sprintf("A call holds up to %d messages.", c.MaxBatchSize)
	if len(q.OrderBy) > 0 {
		size = fmt.Sprintf("A call holds up to %d messages, and at most one for each %s.",
			c.MaxBatchSize, selectors(q.OrderBy))
	}
	return size + " If it fails, tx is rolled back and its messages run again in smaller calls, at no cost in " +
		"attempts, so a method must not change them, or have any effect outside tx. Only the error of a call " +
		"with one message retries that message or makes it a dead letter."
}
