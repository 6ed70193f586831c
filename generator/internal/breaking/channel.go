package breaking

import (
	"slices"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A channel is one message under one tag of one queue. The tag is empty on a queue with one message.
type channel struct {
	queue   *spec.Queue
	route   *spec.Route
	message *spec.Message
	tag     string
}

// String returns the channel as the subject of a finding.
func (ch *channel) String() string {
	if ch.tag == "" {
		return ch.queue.Name
	}
	return ch.queue.Name + "/" + ch.tag
}

func channelsOf(queues ...*spec.Queue) []*channel {
	var channels []*channel
	for _, q := range queues {
		for _, route := range q.Routes {
			for _, tag := range route.AllTags() {
				channels = append(channels, &channel{queue: q, route: route, message: route.Message, tag: tag})
			}
		}
	}
	return channels
}

func channelsByTag(q *spec.Queue) map[string]*channel {
	byTag := map[string]*channel{}
	for _, ch := range channelsOf(q) {
		byTag[ch.tag] = ch
	}
	return byTag
}

type channelPair struct{ old, now *channel }

// pairChannels pairs each old channel with the one that has its tag now. If the tag is gone, it takes
// a channel with the same message under a new tag, if there is one.
func pairChannels(old, now *spec.Queue) []channelPair {
	oldByTag, nowByTag := channelsByTag(old), channelsByTag(now)
	nowChannels := channelsOf(now)

	var pairs []channelPair
	for _, oldChannel := range channelsOf(old) {
		if sameTag := nowByTag[oldChannel.tag]; sameTag != nil {
			pairs = append(pairs, channelPair{old: oldChannel, now: sameTag})
			continue
		}
		isRetagged := func(ch *channel) bool {
			return ch.message.Name == oldChannel.message.Name && oldByTag[ch.tag] == nil
		}
		if i := slices.IndexFunc(nowChannels, isRetagged); i >= 0 {
			pairs = append(pairs, channelPair{old: oldChannel, now: nowChannels[i]})
		}
	}
	return pairs
}
