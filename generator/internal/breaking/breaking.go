// Package breaking finds the changes between two specs that break messages, stored claims, or Go code.
package breaking

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// The rules.
const (
	oldRefused   = "old-messages-refused"
	newRefused   = "new-messages-refused"
	keyChanged   = "key-changed"
	keyShared    = "key-shared"
	keyExpires   = "key-expires-sooner"
	goChanged    = "go-source-changed"
	matchChanged = "must-match-changed"

	// These two are warnings.
	matchSearch = "must-match-many-fields"
	brokerFirst = "change-broker-first"
)

var consequences = map[string]string{
	oldRefused:   "the new consumer would not handle messages in flight or from old producers",
	newRefused:   "old consumers would not handle new messages",
	keyChanged:   "stored claims stop protecting it, and a duplicate repeats its effect",
	keyShared:    "one operation can be acked as a duplicate of the other",
	keyExpires:   "a late duplicate repeats its effect",
	goChanged:    "code that uses it stops compiling",
	matchChanged: "a duplicate can become a dead letter with the reason conflict",
}

var advice = map[string]string{
	oldRefused:   "change every producer first, let the queue and its dead letters drain, and then accept this",
	newRefused:   "deploy every consumer first, and accept this",
	keyChanged:   "keep the key, or accept this once no duplicate of an old message can arrive",
	keyShared:    "give each a key_format of its own, or accept this if they are one operation",
	keyExpires:   "accept this if no duplicate arrives that late",
	goChanged:    "keep the name with go_name where that helps, or update that code and accept this",
	matchChanged: "keep the type, or accept this if no duplicate can arrive or producers send only the canonical form",
}

type comparison struct {
	findings *finding.List
	reported map[string]bool
}

// report records one finding for each rule and subject. An empty way takes the rule's advice.
func (c *comparison) report(rule, subject string, at spec.Pos, way, format string, args ...any) {
	text := fmt.Sprintf("%s, so %s; %s", fmt.Sprintf(format, args...), consequences[rule], cmp.Or(way, advice[rule]))
	c.add(finding.Error, rule, subject, at, text)
}

// warn is report for a change that breaks nothing if the reader does what the text says.
func (c *comparison) warn(rule, subject string, at spec.Pos, format string, args ...any) {
	c.add(finding.Warning, rule, subject, at, fmt.Sprintf(format, args...))
}

func (c *comparison) add(severity finding.Severity, rule, subject string, at spec.Pos, text string) {
	id := rule + ":" + (&url.URL{Path: subject}).EscapedPath() // one word, for a flag or a comment
	if !c.reported[id] {
		c.reported[id] = true
		c.findings.Add(severity, rule, at, "%s [%s]", text, id)
		c.findings.Identify(id)
	}
}

// Compare reports what the change from old to now breaks, at places in now.
func Compare(old, now *spec.Spec, findings *finding.List) {
	c := &comparison{findings, map[string]bool{}}
	backward, forward := c.newFit(oldRefused), c.newFit(newRefused)
	was, is := byName(old), byName(now)
	successors := map[string]*spec.Queue{} // by the messages that they carry; a new queue before an old one
	for _, q := range now.Queues {
		for _, r := range q.Routes {
			if other := successors[r.Message.Name]; other == nil || was[other.Name] != nil && was[q.Name] == nil {
				successors[r.Message.Name] = q
			}
		}
	}
	for _, a := range old.Queues {
		b := is[a.Name]
		if b == nil {
			b = successors[a.Routes[0].Message.Name]
			c.report(oldRefused, a.Name, cmp.Or(b, now.Queues[0]).Pos, "keep it beside its successor until it has drained, and then accept this", "the queue %q is gone", a.Name)
		} else {
			c.queue(a, b)
			c.brokerSettings(a, b)
		}
		if b == nil {
			continue
		}
		if a.Consumer != nil && b.Consumer != nil && b.Consumer.KeepClaims > 0 && (a.Consumer.KeepClaims == 0 || b.Consumer.KeepClaims < a.Consumer.KeepClaims) {
			c.report(keyExpires, a.Name, b.Pos, "", "the claims of %q are now kept for only %s", b.Name, duration.Format(b.Consumer.KeepClaims))
		}
		for _, p := range pairs(a, b) {
			c.key(p)
			c.mustMatch(p)
			if a.Name == b.Name && p.old.tag == p.now.tag {
				backward.object(p.old.m.Named, p.now.m.Named, a.Discriminator)
				forward.object(p.now.m.Named, p.old.m.Named, b.Discriminator)
			}
		}
	}
	c.sharedKeys(old, now)
	c.goSource(old, now)
}

func byName(s *spec.Spec) map[string]*spec.Queue {
	queues := map[string]*spec.Queue{}
	for _, q := range s.Queues {
		queues[q.Name] = q
	}
	return queues
}

// A channel is one message under one tag of one queue.
type channel struct {
	q   *spec.Queue
	r   *spec.Route
	m   *spec.Message
	tag string
}

func (ch channel) String() string {
	if ch.tag == "" {
		return ch.q.Name
	}
	return ch.q.Name + "/" + ch.tag
}

func channels(queues ...*spec.Queue) (all []channel, byTag map[string]channel) {
	byTag = map[string]channel{}
	for _, q := range queues {
		for _, r := range q.Routes {
			for _, tag := range r.AllTags() {
				ch := channel{q, r, r.Message, tag}
				all, byTag[tag] = append(all, ch), ch
			}
		}
	}
	return all, byTag
}

type pair struct{ old, now channel }

// pairs matches channels by their tag or, if that is gone, by their message.
func pairs(a, b *spec.Queue) (all []pair) {
	olds, hadTag := channels(a)
	nows, hasTag := channels(b)
	for _, old := range olds {
		if now, kept := hasTag[old.tag]; kept {
			all = append(all, pair{old, now})
		} else if i := slices.IndexFunc(nows, func(now channel) bool { return now.m.Name == old.m.Name && hadTag[now.tag].q == nil }); i >= 0 {
			all = append(all, pair{old, nows[i]})
		}
	}
	return all
}

func (c *comparison) queue(a, b *spec.Queue) {
	if b.MaxMessageSize != a.MaxMessageSize {
		rule := map[bool]string{true: oldRefused, false: newRefused}[b.MaxMessageSize < a.MaxMessageSize]
		c.report(rule, a.Name+".max_message_size", b.Pos, "", "max_message_size goes from %d to %d", a.MaxMessageSize, b.MaxMessageSize)
	}
	if a.Discriminator != b.Discriminator {
		const way = "add a new queue for the new layout, and keep this one until it has drained"
		if b.Discriminator != "" {
			c.report(oldRefused, a.Name+".discriminator", b.Pos, way, "the queue %q now needs a tag in %q", a.Name, b.Discriminator)
		}
		if a.Discriminator != "" {
			c.report(newRefused, a.Name+".discriminator", b.Pos, way, "the queue %q no longer has its tag in %q", a.Name, a.Discriminator)
		}
		return
	}
	olds, hadTag := channels(a)
	nows, hasTag := channels(b)
	for _, old := range olds {
		if hasTag[old.tag].q == nil {
			c.report(oldRefused, old.String(), b.Pos, "", "the tag %q is gone", old.tag)
		}
	}
	for _, now := range nows {
		if hadTag[now.tag].q == nil {
			c.report(newRefused, now.String(), now.r.Pos, "", "the tag %q is new", now.tag)
		}
	}
}
