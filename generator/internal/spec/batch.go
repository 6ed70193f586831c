package spec

import "github.com/qgen-go/qgen/runtime/driver"

// This file decides and checks batch, group_commit and max_batch_size, which depend on each other.

// These are the defaults of max_batch_size, without and with batch: true.
const (
	defaultBatchSize        = 10
	defaultBatchHandlerSize = 100
)

// MaxCallSize returns how many messages one call of the handler can get.
func (c *Consumer) MaxCallSize() int {
	if !c.Batch || c.RateInterval > 0 {
		return 1
	}
	return c.MaxBatchSize
}

func isTrue(setting *bool) bool { return setting != nil && *setting }

// sharesTransactions reports whether doc turns on batch or group_commit.
func (doc *settingsDoc) sharesTransactions() bool {
	return isTrue(doc.Batch) || isTrue(doc.GroupCommit)
}

// hasLargeBatches reports whether doc has a max_batch_size that needs batch or group_commit.
func (doc *settingsDoc) hasLargeBatches() bool {
	return doc.MaxBatchSize != nil && *doc.MaxBatchSize > driver.MaxBatchCount
}

// mergeBatching sets Batch, GroupCommit and MaxBatchSize of c. A consumer that turns on batch or group_commit
// turns off the other one under defaults, and neither of them applies to an external effect.
func mergeBatching(c *Consumer, defaults, own *settingsDoc) {
	if !own.sharesTransactions() {
		override(&c.Batch, defaults.Batch)
		override(&c.GroupCommit, defaults.GroupCommit)
	}
	override(&c.Batch, own.Batch)
	override(&c.GroupCommit, own.GroupCommit)
	c.Batch = c.Batch && !c.External
	c.GroupCommit = c.GroupCommit && !c.External

	c.MaxBatchSize = defaultBatchSize
	if c.Batch {
		c.MaxBatchSize = defaultBatchHandlerSize
	}
	// A large size under defaults that stands beside batch or group_commit is ignored wherever they are.
	isForOthers := defaults.hasLargeBatches() && defaults.sharesTransactions() && !c.Batch && !c.GroupCommit
	if !isForOthers {
		override(&c.MaxBatchSize, defaults.MaxBatchSize)
	}
	override(&c.MaxBatchSize, own.MaxBatchSize)
}

// checkBatchSettings checks one layer of settings on its own.
func (l *loader) checkBatchSettings(doc *settingsDoc) {
	if isTrue(doc.Batch) && isTrue(doc.GroupCommit) {
		l.errorf(doc.pos("group_commit"), "group_commit cannot be combined with the batch at line %d, "+
			"whose messages already share a transaction; remove one", doc.pos("batch").Line)
	}
}

// checkBatching reports the settings for batches that do not fit c, which is the consumer of q.
func (l *loader) checkBatching(q *Queue, c *Consumer, own *settingsDoc, layers settingsLayers) {
	if c.External && isTrue(own.GroupCommit) {
		l.errorf(own.pos("group_commit"), "group_commit is for effect: transactional; remove it")
	}
	if c.External && isTrue(own.Batch) {
		l.errorf(own.pos("batch"), "batch is for effect: transactional, as a call that fails is rolled back "+
			"and runs again in parts, which would repeat an external effect; remove it")
	}

	if c.MaxBatchSize > driver.MaxBatchCount && !c.Batch && !c.GroupCommit {
		advice := "lower it, or add `batch: true` or `group_commit: true`, which allow up to 1000"
		if c.External {
			advice = "lower it, as more needs batch or group_commit, which are for effect: transactional"
		}
		l.errorf(layers.pos("max_batch_size"), "max_batch_size is %d, and the queue %s takes at most %d; %s",
			c.MaxBatchSize, quote(q.Name), driver.MaxBatchCount, advice)
	}

	if c.Batch && c.RateInterval > 0 {
		l.findings.Warnf("batch-with-rate-limit", layers.pos("batch", "rate_limit"),
			"rate_limit counts messages, so each call of the batch handler of the queue %s gets only one; "+
				"turn off batch, or limit the calls with max_concurrency in place of rate_limit", quote(q.Name))
	}
}
