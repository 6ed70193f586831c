package spec

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/internal/duration"
	"github.com/qgen-go/qgen/runtime/driver"
)

// This file turns the settings of a consumer into the model. docs/architecture.md lists the steps for a new
// setting. Here it needs its default in defaultConsumer, and a line in Consumer.apply. A duration needs its
// range in checkSettings, and a rule that involves other settings needs a case in checkConsumer.

const (
	effectTransactional = "transactional"
	effectExternal      = "external"
)

func (l *loader) buildConsumer(q *Queue, doc *consumerDoc, defaults *settingsDoc) *Consumer {
	l.checkSettings(&doc.settingsDoc)
	layers := settingsLayers{defaults, &doc.settingsDoc}

	c := defaultConsumer(doc.Effect == effectExternal)
	for _, layer := range layers {
		c.apply(layer)
	}
	c.Backoff = l.mergeBackoff(c.Backoff, layers)
	c.Breaker = mergeBreaker(layers)
	mergeBatching(c, defaults, &doc.settingsDoc)

	// A setting under defaults is ignored for the consumers that it does not fit.
	c.HoldInDoubt = c.HoldInDoubt && c.External
	c.IgnoreUnknownTags = c.IgnoreUnknownTags && q.Discriminator != ""
	c.ContinueAfterDeadLetter = c.ContinueAfterDeadLetter && len(q.OrderBy) > 0

	if doc.NewestWins != nil {
		c.NewestWins = l.buildNewestWins(q, c, doc.NewestWins)
	}
	l.checkConsumer(q, c, doc, layers)
	l.warnOfRisks(q, c, layers)
	if c.Breaker != nil {
		l.warnOfBreaker(q, c, layers)
	}
	return c
}

// defaultConsumer returns the settings of a consumer for which the spec states only the effect. It leaves
// max_batch_size to mergeBatching.
func defaultConsumer(external bool) *Consumer {
	c := &Consumer{
		External:        external,
		MaxRetries:      5,
		Backoff:         backoff.Policy{Initial: 30 * time.Second, Factor: 2, Max: time.Hour},
		Timeout:         30 * time.Second,
		MaxBatchTimeout: 5 * time.Second,
	}
	if external {
		c.Timeout = 15 * time.Minute
	}
	return c
}

// apply copies into c each setting that doc states, except for those that have a merge function.
func (c *Consumer) apply(doc *settingsDoc) {
	override(&c.MaxRetries, doc.MaxRetries)
	override(&c.MaxConcurrency, doc.MaxConcurrency)
	overridePeriod(&c.Timeout, doc.Timeout)
	overridePeriod(&c.KeepClaims, doc.KeepClaims)
	overridePeriod(&c.MaxBatchTimeout, doc.MaxBatchTimeout)
	overrideChoice(&c.HoldInDoubt, doc.InDoubt, "hold")
	overrideChoice(&c.DropPermanent, doc.OnPermanent, "drop")
	overrideChoice(&c.IgnoreUnknownTags, doc.UnknownTag, "ignore")
	overrideChoice(&c.ContinueAfterDeadLetter, doc.AfterDeadLetter, "continue")
	if doc.RateLimit != nil {
		c.RateInterval = time.Duration(*doc.RateLimit)
		c.RateLimit = doc.node.Get("rate_limit").Text()
	}
}

// override sets target if the spec states a value.
func override[T any](target, value *T) {
	if value != nil {
		*target = *value
	}
}

func overridePeriod(target *time.Duration, value *period) {
	override(target, (*time.Duration)(value))
}

// overrideChoice sets target if the spec states a choice. Of the two choices, trueChoice means true.
func overrideChoice(target *bool, choice, trueChoice string) {
	if choice != "" {
		*target = choice == trueChoice
	}
}

// mergeBackoff applies the layers to policy, key by key. A retry_delay replaces the whole back-off,
// unless a later layer has a backoff.
func (l *loader) mergeBackoff(policy backoff.Policy, layers settingsLayers) backoff.Policy {
	var fixedDelay *period
	for _, doc := range layers {
		overridePeriod(&policy.Initial, doc.Backoff.Initial)
		overridePeriod(&policy.Max, doc.Backoff.Max)
		override(&policy.Factor, doc.Backoff.Factor)
		override(&policy.Jitter, doc.Backoff.Jitter)
		if doc.has("backoff") || doc.has("retry_delay") {
			fixedDelay = doc.RetryDelay
		}
	}

	if fixedDelay != nil {
		delay := time.Duration(*fixedDelay)
		return backoff.Policy{Initial: delay, Factor: 1, Max: delay}
	}
	if policy.Initial > policy.Max {
		l.errorf(layers.pos("backoff"),
			"the back-off's initial (%s) is above its max (%s); raise max, or lower initial",
			duration.Format(policy.Initial), duration.Format(policy.Max))
	}
	return policy
}

// checkSettings checks one layer of settings on its own.
func (l *loader) checkSettings(doc *settingsDoc) {
	l.checkPeriod(&doc.Backoff.source, "initial", &doc.Backoff.Initial, 0, driver.MaxDelay)
	l.checkPeriod(&doc.Backoff.source, "max", &doc.Backoff.Max, 0, driver.MaxDelay)
	l.checkPeriod(&doc.source, "retry_delay", &doc.RetryDelay, 0, driver.MaxDelay)
	l.checkPeriod(&doc.source, "timeout", &doc.Timeout, time.Millisecond, duration.Day)
	l.checkPeriod(&doc.source, "max_batch_timeout", &doc.MaxBatchTimeout, 0, time.Minute)
	l.checkPeriod(&doc.source, "keep_claims", &doc.KeepClaims, time.Second, maxDuration)
	if b := doc.Breaker; b != nil {
		l.checkPeriod(&b.doc.source, "pause", &b.doc.Pause, time.Millisecond, duration.Day)
	}
	l.checkBatchSettings(doc)

	if doc.has("retry_delay") && doc.has("backoff") {
		l.errorf(doc.pos("retry_delay"), "retry_delay takes the place of the backoff at line %d; remove one",
			doc.pos("backoff").Line)
	}
}

// checkPeriod reports a duration that is out of range. It then sets the field to nil, so that the
// value causes no further findings.
func (l *loader) checkPeriod(in *source, key string, field **period, least, greatest time.Duration) {
	if *field == nil {
		return
	}
	if value := time.Duration(**field); value < least || value > greatest {
		l.errorf(in.pos(key), "%s must be from %s to %s, not %s",
			key, duration.Format(least), duration.Format(greatest), in.node.Get(key).Describe())
		*field = nil
	}
}

// checkConsumer reports settings that do not fit the queue, the effect or each other. The consumer's
// own settings are in doc, and c has the result of all layers.
func (l *loader) checkConsumer(q *Queue, c *Consumer, doc *consumerDoc, layers settingsLayers) {
	if doc.Effect == effectTransactional && doc.has("in_doubt") {
		l.errorf(doc.pos("in_doubt"), "in_doubt is for effect: external, as a transaction is never in doubt; remove it")
	}
	l.checkBatching(q, c, &doc.settingsDoc, layers)
	if q.Discriminator == "" && doc.UnknownTag == "ignore" {
		l.errorf(doc.pos("unknown_tag"), "unknown_tag is for a queue with a discriminator; remove it")
	}

	allAttempts := c.RetryWindow() + time.Duration(c.MaxRetries+1)*c.Timeout
	if c.KeepClaims > 0 && c.KeepClaims < allAttempts {
		l.errorf(layers.pos("keep_claims"),
			"keep_claims is %s, but the attempts of the queue %s can take %s, "+
				"so a claim could lapse before its duplicate arrives; raise keep_claims",
			duration.Format(c.KeepClaims), quote(q.Name), duration.Format(allAttempts))
	}
}

// settingsLayers are the places that a consumer's settings come from: the spec's defaults, and then
// the consumer itself. A later layer overrides an earlier one.
type settingsLayers []*settingsDoc

// pos returns the position of one of keys in the last layer that states any of them. If no layer
// does, it returns the position of the consumer.
func (layers settingsLayers) pos(keys ...string) Pos {
	for _, doc := range slices.Backward(layers) {
		for _, key := range keys {
			if doc.has(key) {
				return doc.pos(key)
			}
		}
	}
	return layers[len(layers)-1].pos("")
}
