package order

import (
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// lanes names the lanes of one ordered queue. The names are stored, so they must never change.
type lanes struct {
	queue  string // the queue's name in the spec
	home   string
	prefix string // starts the name of each lane but home
}

func newLanes(name, home string) lanes {
	return lanes{queue: name, home: home, prefix: queue.OrderPrefix + sqldb.Hash(home)[:12] + ":"}
}

// lanesOf returns the lanes of a queue whose messages take the given route.
func (t *Tables) lanesOf(route driver.Route, name string) lanes {
	if route.Relay {
		return newLanes(name, queue.InboxLane(route.Scope, name))
	}
	return newLanes(name, t.messages.Lane(route, name))
}

// ofKey returns the lane of the messages that wait behind the first of an order key. It is also the id of the
// key's row.
func (l lanes) ofKey(orderKey string) string { return l.keysStart() + shorten(orderKey) }

// keysStart returns a text that sorts after the early lanes, and before those of the keys. The notices sort last.
func (l lanes) keysStart() string { return l.prefix + "key:" }

// early returns the lane of the messages of a stream that have come before their predecessor. It is also the id
// of the stream's cursor.
func (l lanes) early(p position) string {
	return l.prefix + "early:" + shorten(p.orderKey) + ":" + sqldb.Hash(p.stream)[:12]
}

// notices returns the lane in which senders name the keys that they have sent to.
func (l lanes) notices() string { return l.prefix + "sent" }

// end returns a text that sorts after each name that starts with l.prefix, and before any other that follows it.
func (l lanes) end() string { return l.prefix + "~" }

// shorten returns an order key as a part of a name: as it is, or if it is long, as its start and a hash.
//
// A hash alone would do. But ids often rise, so keys that are in use at the same time then have their rows on
// the same few pages of an index.
func shorten(orderKey string) string {
	const maxPlain = 40
	if len(orderKey) <= maxPlain {
		return orderKey
	}
	return orderKey[:17] + sqldb.Hash(orderKey)[:24] // This is longer than maxPlain, so it equals no plain key.
}
