// Package breaking finds the changes between two specs that break messages, stored claims, or Go code.
//
// Throughout the package, "old" is the spec that is deployed, and "now" is the changed one.
package breaking

import (
	"cmp"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// Compare reports what the change from old to now breaks. The findings have positions in now.
func Compare(old, now *spec.Spec, findings *finding.List) {
	r := &reporter{findings: findings, reported: map[string]bool{}}
	compareQueues(r, old, now)
	checkSharedKeys(r, old, now)
	compareGoSource(r, old, now)
}

func compareQueues(r *reporter, old, now *spec.Spec) {
	backward := newCompatibility(r, oldToNew)
	forward := newCompatibility(r, newToOld)
	nowByName := queuesByName(now)
	successors := successorsByMessage(old, now)

	for _, oldQueue := range old.Queues {
		nowQueue, kept := nowByName[oldQueue.Name]
		if kept {
			compareMessageSize(r, oldQueue, nowQueue)
			compareTags(r, oldQueue, nowQueue)
			compareBrokerSettings(r, oldQueue, nowQueue)
		} else {
			nowQueue = successors[oldQueue.Routes[0].Message.Name]
			at := cmp.Or(nowQueue, now.Queues[0]).Pos
			const advice = "keep it beside its successor until it has drained, and then accept this"
			r.errorf(oldMessagesRefused.withAdvice(advice), oldQueue.Name, at, "the queue %q is gone", oldQueue.Name)
		}
		if nowQueue == nil {
			continue
		}

		compareKeepClaims(r, oldQueue, nowQueue)
		for _, pair := range pairChannels(oldQueue, nowQueue) {
			compareKeys(r, pair.old, pair.now)
			compareMustMatch(r, pair.old, pair.now)
			if kept && pair.old.tag == pair.now.tag {
				backward.checkStruct(pair.old.message.Named, pair.now.message.Named, oldQueue.Discriminator)
				forward.checkStruct(pair.now.message.Named, pair.old.message.Named, nowQueue.Discriminator)
			}
		}
	}
}

func queuesByName(s *spec.Spec) map[string]*spec.Queue {
	queues := map[string]*spec.Queue{}
	for _, q := range s.Queues {
		queues[q.Name] = q
	}
	return queues
}

// successorsByMessage returns, for the name of each message, the queue that would take the message over
// from a queue that is gone. That is the first new queue that carries it, or else the first of any.
func successorsByMessage(old, now *spec.Spec) map[string]*spec.Queue {
	oldByName := queuesByName(old)
	isNew := func(q *spec.Queue) bool { return oldByName[q.Name] == nil }

	successors := map[string]*spec.Queue{}
	for _, q := range now.Queues {
		for _, route := range q.Routes {
			if chosen := successors[route.Message.Name]; chosen == nil || !isNew(chosen) && isNew(q) {
				successors[route.Message.Name] = q
			}
		}
	}
	return successors
}

func compareMessageSize(r *reporter, old, now *spec.Queue) {
	if now.MaxMessageSize == old.MaxMessageSize {
		return
	}
	broken := newMessagesRefused
	if now.MaxMessageSize < old.MaxMessageSize {
		broken = oldMessagesRefused
	}
	r.errorf(broken, old.Name+".max_message_size", now.Pos,
		"max_message_size goes from %d to %d", old.MaxMessageSize, now.MaxMessageSize)
}

func compareTags(r *reporter, old, now *spec.Queue) {
	if old.Discriminator != now.Discriminator {
		const advice = "add a new queue for the new layout, and keep this one until it has drained"
		subject := old.Name + ".discriminator"
		if now.Discriminator != "" {
			r.errorf(oldMessagesRefused.withAdvice(advice), subject, now.Pos,
				"the queue %q now needs a tag in %q", old.Name, now.Discriminator)
		}
		if old.Discriminator != "" {
			r.errorf(newMessagesRefused.withAdvice(advice), subject, now.Pos,
				"the queue %q no longer has its tag in %q", old.Name, old.Discriminator)
		}
		return
	}

	oldByTag, nowByTag := channelsByTag(old), channelsByTag(now)
	for _, ch := range channelsOf(old) {
		if nowByTag[ch.tag] == nil {
			r.errorf(oldMessagesRefused, ch.String(), now.Pos, "the tag %q is gone", ch.tag)
		}
	}
	for _, ch := range channelsOf(now) {
		if oldByTag[ch.tag] == nil {
			r.errorf(newMessagesRefused, ch.String(), ch.route.Pos, "the tag %q is new", ch.tag)
		}
	}
}

func compareKeepClaims(r *reporter, old, now *spec.Queue) {
	if old.Consumer == nil || now.Consumer == nil {
		return
	}
	const forEver = 0
	before, after := old.Consumer.KeepClaims, now.Consumer.KeepClaims
	if after != forEver && (before == forEver || after < before) {
		r.errorf(keyExpiresSooner, old.Name, now.Pos,
			"the claims of %q are now kept for only %s", now.Name, duration.Format(after))
	}
}
