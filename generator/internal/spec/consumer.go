package spec

import (
	"time"

	"github.com/qgen-go/qgen/internal/duration"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

func override[T any](target, value *T) {
	if value != nil {
		*target = *value
	}
}

// inRange reports whether a duration is set and within bounds.
func (l *loader) inRange(in *origin, key string, d *period, least, greatest time.Duration) bool {
	if d != nil && (time.Duration(*d) < least || time.Duration(*d) > greatest) {
		l.errorf(in.at(key), "%s must be from %s to %s, not %s", key, duration.Format(least), duration.Format(greatest), in.node.get(key).describe())
		return false
	}
	return d != nil
}

// checkSettings checks what needs no other level. It drops a value that it reports.
func (l *loader) checkSettings(doc *settingsDoc) {
	check := func(in *origin, key string, d **period, least, greatest time.Duration) {
		if !l.inRange(in, key, *d, least, greatest) {
			*d = nil
		}
	}
	check(&doc.Backoff.origin, "initial", &doc.Backoff.Initial, 0, driver.MaxDelay)
	check(&doc.Backoff.origin, "max", &doc.Backoff.Max, 0, driver.MaxDelay)
	check(&doc.origin, "retry_delay", &doc.RetryDelay, 0, driver.MaxDelay)
	check(&doc.origin, "timeout", &doc.Timeout, time.Millisecond, duration.Day)
	check(&doc.origin, "max_batch_timeout", &doc.MaxBatchTimeout, 0, time.Minute)
	check(&doc.origin, "keep_claims", &doc.KeepClaims, time.Second, maxDuration)
	if doc.has("retry_delay") && doc.has("backoff") {
		l.errorf(doc.at("retry_delay"), "retry_delay takes the place of the backoff at line %d; remove one", doc.at("backoff").Line)
	}
}

// levels are the settings of a consumer, from the defaults to its own.
type levels []*settingsDoc

// at returns where the first of keys that is set got its value, or else the consumer's place.
func (ls levels) at(keys ...string) Pos {
	for i := range ls {
		for _, key := range keys {
			if doc := ls[len(ls)-1-i]; doc.has(key) {
				return doc.at(key)
			}
		}
	}
	return ls[len(ls)-1].at("")
}

func (l *loader) consumer(q *Queue, doc *consumerDoc, defaults *settingsDoc) *Consumer {
	l.checkSettings(&doc.settingsDoc)
	c := &Consumer{External: doc.Effect == "external", Settings: runtime.Settings{
		MaxRetries: 5, Timeout: 30 * time.Second, MaxBatchSize: 10, MaxBatchTimeout: 5 * time.Second,
	}}
	if c.External {
		c.Timeout = 15 * time.Minute
	}
	ls := levels{defaults, &doc.settingsDoc}
	for _, level := range ls {
		c.apply(level)
	}
	c.Backoff = l.backoff(ls)

	// A default that does not fit this consumer is passed over, but its own setting is a mistake.
	if doc.Effect == "transactional" && doc.has("in_doubt") {
		l.errorf(doc.at("in_doubt"), "in_doubt is for effect: external, as a transaction is never in doubt; remove it")
	}
	if c.External && doc.GroupCommit != nil && *doc.GroupCommit {
		l.errorf(doc.at("group_commit"), "group_commit is for effect: transactional; remove it")
	}
	if q.Discriminator == "" && doc.UnknownTag == "ignore" {
		l.errorf(doc.at("unknown_tag"), "unknown_tag is for a queue with a discriminator; remove it")
	}
	c.HoldInDoubt = c.HoldInDoubt && c.External
	c.GroupCommit = c.GroupCommit && !c.External
	c.IgnoreUnknownTags = c.IgnoreUnknownTags && q.Discriminator != ""

	if longest := c.RetryWindow() + time.Duration(c.MaxRetries+1)*c.Timeout; c.KeepClaims > 0 && c.KeepClaims < longest {
		l.errorf(ls.at("keep_claims"), "keep_claims is %s, but the attempts of the queue %s can take %s, so a claim could lapse before its duplicate arrives; raise keep_claims",
			duration.Format(c.KeepClaims), quote(q.Name), duration.Format(longest))
	}
	l.warnOfRisks(q, c, ls)
	return c
}

func (c *Consumer) apply(doc *settingsDoc) {
	override(&c.MaxRetries, doc.MaxRetries)
	override(&c.MaxConcurrency, doc.MaxConcurrency)
	override(&c.MaxBatchSize, doc.MaxBatchSize)
	override(&c.GroupCommit, doc.GroupCommit)
	override(&c.Timeout, (*time.Duration)(doc.Timeout))
	override(&c.KeepClaims, (*time.Duration)(doc.KeepClaims))
	override(&c.MaxBatchTimeout, (*time.Duration)(doc.MaxBatchTimeout))
	override(&c.RateInterval, (*time.Duration)(doc.RateLimit))
	if doc.RateLimit != nil {
		c.RateLimit = doc.node.get("rate_limit").text
	}
	choose := func(target *bool, choice, yes string) {
		if choice != "" {
			*target = choice == yes
		}
	}
	choose(&c.HoldInDoubt, doc.InDoubt, "hold")
	choose(&c.DropPermanent, doc.OnPermanent, "drop")
	choose(&c.IgnoreUnknownTags, doc.UnknownTag, "ignore")
}

// backoff merges the levels key by key. A retry_delay holds until a later level has a backoff.
func (l *loader) backoff(ls levels) runtime.Backoff {
	b := runtime.Backoff{Initial: 30 * time.Second, Factor: 2, Max: time.Hour}
	var fixed *period
	for _, doc := range ls {
		override(&b.Initial, (*time.Duration)(doc.Backoff.Initial))
		override(&b.Max, (*time.Duration)(doc.Backoff.Max))
		override(&b.Factor, doc.Backoff.Factor)
		override(&b.Jitter, doc.Backoff.Jitter)
		if doc.has("backoff") || doc.has("retry_delay") {
			fixed = doc.RetryDelay
		}
	}
	if fixed != nil {
		return runtime.Backoff{Initial: time.Duration(*fixed), Factor: 1, Max: time.Duration(*fixed)}
	}
	if b.Initial > b.Max {
		l.errorf(ls.at("backoff"), "the back-off's initial (%s) is above its max (%s); raise max, or lower initial", duration.Format(b.Initial), duration.Format(b.Max))
	}
	return b
}

// RetryWindow returns the sum of the longest delays between a message's attempts.
func (c *Consumer) RetryWindow() (total time.Duration) {
	b := c.Backoff
	b.Jitter = 0
	for attempt := range c.MaxRetries {
		total += b.Delay(attempt + 1)
	}
	return total
}
