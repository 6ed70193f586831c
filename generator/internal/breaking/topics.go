package breaking

import (
	"slices"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A topic is stored nowhere: each publisher sends to the subscribers that its own version of the spec has.
// So a change to the subscribers takes effect as the publishers are deployed, and a topic's name is only a Go name.

// compareTopics reports the queues that start or stop getting a topic's messages.
// Their tags and fields are compared like those of any queue.
func compareTopics(r *reporter, old, now *spec.Spec) {
	oldQueues, nowQueues := queuesByName(old), queuesByName(now)
	formerly := map[*spec.Topic]*spec.Topic{}
	for _, oldTopic := range old.Topics {
		nowTopic := currentTopic(oldTopic, old, now)
		if nowTopic != nil && formerly[nowTopic] == nil {
			formerly[nowTopic] = oldTopic
			compareUntakenTags(r, oldTopic, nowTopic)
		}
		for _, q := range oldTopic.Subscribers {
			if kept := nowQueues[q.Name]; kept != nil && (nowTopic == nil || kept.Topic != nowTopic) {
				r.errorf(subscriberRemoved, q.Name, kept.Pos,
					"the queue %q no longer subscribes to the topic %q", q.Name, oldTopic.Name)
			}
		}
	}

	for _, q := range now.Queues {
		if q.Topic != nil {
			compareSubscription(r, oldQueues[q.Name], q, formerly[q.Topic])
		}
	}
}

// currentTopic returns what has become of a topic of old: the topic with its name, or else a new topic
// that has one of its subscribers. It returns nil if there is neither.
func currentTopic(t *spec.Topic, old, now *spec.Spec) *spec.Topic {
	if same := topicNamed(now, t.Name); same != nil {
		return same
	}
	for _, q := range now.Queues {
		wasSubscriber := slices.ContainsFunc(t.Subscribers, func(s *spec.Queue) bool { return s.Name == q.Name })
		if wasSubscriber && q.Topic != nil && topicNamed(old, q.Topic.Name) == nil {
			return q.Topic
		}
	}
	return nil
}

func topicNamed(s *spec.Spec, name string) *spec.Topic {
	for _, t := range s.Topics {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// compareSubscription reports a subscriber that is new to its topic. old is nil for a new queue, and oldTopic
// for a new topic.
func compareSubscription(r *reporter, old, now *spec.Queue, oldTopic *spec.Topic) {
	switch {
	case old != nil && old.Topic == nil:
		r.warnf(subscriberAdded, now.Name, now.Pos, "the queue %q now subscribes to the topic %q; "+
			"what its old producers send reaches no other subscriber, until they are deployed as publishers",
			now.Name, now.Topic.Name)
	case old == nil && oldTopic == nil, old != nil && old.Topic == oldTopic:
		return
	default:
		r.warnf(subscriberAdded, now.Name, now.Pos, "the queue %q is a new subscriber of the topic %q; "+
			"it gets messages once the publishers are deployed, and none that were published before; "+
			"on Cloudflare, first create the queue and bind it in each Worker that publishes", now.Name, now.Topic.Name)
	}

	if oldTopic != nil && isOrdered(now) && !slices.ContainsFunc(oldTopic.Subscribers, isOrdered) {
		r.errorf(topicOrdered, now.Topic.Name, now.Pos,
			"%q is the first subscriber of the topic %q with order_by", now.Name, now.Topic.Name)
	}
}

// compareUntakenTags reports a tag that is gone from a topic, if no subscriber's finding does.
func compareUntakenTags(r *reporter, old, now *spec.Topic) {
	if old.Discriminator != now.Discriminator {
		return
	}
	for _, ch := range channelsOf(old.AsQueue()) {
		taken := slices.ContainsFunc(old.Subscribers, func(q *spec.Queue) bool { return q.Takes(ch.tag) })
		if !taken && !now.AsQueue().Takes(ch.tag) {
			r.errorf(tagUnpublishable, ch.String(), now.Pos, "the tag %q is gone from the topic %q", ch.tag, now.Name)
		}
	}
}
