package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

type document struct {
	converter
	root     value
	messages map[*shape]string // those that are written, with their names
}

// AsyncAPI returns a spec for a document of version 2 or 3, or nil if a finding is an error.
func AsyncAPI(file string, keys []string) ([]byte, []finding.Finding) {
	d := &document{messages: map[*shape]string{}, converter: converter{
		resolver: resolver{newDraft(keys), map[string]*spec.Node{}, map[*spec.Node]map[string]*spec.Node{}},
		shapes:   map[*spec.Node]*shape{}, combinations: map[*spec.Node]*shape{},
	}}
	if d.root = (value{Node: d.load(file, place{file: file}), file: file}); d.root.Node == nil {
		return nil, d.findings
	}
	version := d.root.Get("asyncapi").Text()
	if !strings.HasPrefix(version, "2.") && !strings.HasPrefix(version, "3.") {
		d.errorf(d.root.get("asyncapi").place(), "this is no AsyncAPI document of version 2 or 3, which has a line such as `asyncapi: 3.0.0`")
		return nil, d.findings
	}
	d.exportedComponents()
	for _, member := range d.resolve(d.root.get("channels")).members() {
		d.channel(member.name, d.resolve(member))
	}
	if len(d.queues.Content) == 0 && !finding.HasError(d.findings) {
		d.errorf(d.root.get("channels").place(), "there is no channel with a message, and so no queue to import")
	}
	return d.finish(file, d.root.Get("x-qgen").Get("package").Text())
}

// exportedComponents takes over the types and messages that qgen has exported, in their order.
func (d *document) exportedComponents() {
	var define []func()
	for _, member := range d.root.get("components").get("schemas").members() {
		if member.Get("x-qgen").Get("name") == nil {
			continue
		}
		s, _ := d.shape(member)
		d.goNames[cmp.Or(s.extra.Get("go_name").Text(), spec.TypeName(s.extra.Get("name").Text()))] = true
		if s.extra.Get("key") != nil {
			define = append(define, func() { d.messages[s] = d.message(s, "") })
		} else {
			m := d.declare(s, "")
			define = append(define, func() { d.define(s, m) })
		}
	}
	for _, each := range define {
		each()
	}
}

var parameter = regexp.MustCompile(`\{[^{}]*\}`)

func (d *document) channel(key string, ch value) {
	address := key
	if a := ch.Get("address"); a.Text() != "" && !a.Null() {
		address = a.Text()
	}
	if extra := ch.Get("x-qgen"); extra != nil {
		q := newMapping(0)
		q.setText("doc", ch.Get("description").Text())
		q.extend(extra)
		d.queues.add(address, q.Node)
		d.queueNames[address] = true
		return
	}
	bodies := d.bodies(ch)
	if len(bodies) == 0 {
		d.warnf(ch.place(), "the channel %q has no message, and is left out", key)
		return
	}
	base := parameter.ReplaceAllString(address, "")
	if len(base) > 55 || spec.QueueName(base, "") == "" { // its end says more than its start, and its key perhaps more still
		base = map[bool]string{true: key, false: base[max(len(base)-55, 0):]}[key != address]
	}
	name, q := d.queue(base)
	if name != address {
		d.warnf(ch.place(), "the channel %q is the queue %s; map the name with WithQueueNames%s", address, name,
			map[bool]string{true: ", and carry its parameters as fields"}[parameter.MatchString(address)])
	}
	q.setText("doc", ch.Get("description").Text())
	switch discriminator, tags := d.discriminate(bodies); {
	case len(bodies) == 1:
		q.setText("message", d.messageOf(bodies[0], name))
	case discriminator != "":
		byTag := newMapping(0)
		for i, b := range bodies {
			byTag.add(tags[i], spec.Text(d.messageOf(b, tags[i])))
		}
		q.setText("discriminator", discriminator)
		q.add("messages", byTag.Node)
	default:
		d.warnf(ch.place(), "no member tells the %d messages of %q apart, so they are one message with the fields of all", len(bodies), key)
		q.setText("message", d.message(d.union(bodies), name+"-message"))
	}
	placeholderConsumer(q)
}

// A body is one of the payloads of a channel.
type body struct {
	*shape
	title, summary string
}

func (d *document) messageOf(b body, fallback string) string {
	if d.messages[b.shape] == "" {
		described := *b.shape
		described.doc = cmp.Or(b.summary, b.doc)
		d.messages[b.shape] = d.message(&described, cmp.Or(b.title, b.hint, fallback+"-message"))
	}
	return d.messages[b.shape]
}

func (d *document) bodies(ch value) (bodies []body) {
	listed := d.resolve(ch.get("messages"))
	messages := append(listed.members(), listed.items()...) // drafts of version 3 had a list
	for _, operation := range []string{"publish", "subscribe"} {
		if m := d.resolve(d.resolve(ch.get(operation)).get("message")); m.Get("oneOf") != nil {
			messages = append(messages, m.get("oneOf").items()...)
		} else if m.Node != nil {
			messages = append(messages, m)
		}
	}
	for _, m := range messages {
		for _, b := range d.payloads(d.resolve(m)) {
			if !slices.ContainsFunc(bodies, func(other body) bool { return other.shape == b.shape }) {
				bodies = append(bodies, b)
			}
		}
	}
	return bodies
}

// payloads returns a message's payload, or each of them if it is a choice.
func (d *document) payloads(m value) (bodies []body) {
	var traits parts
	for _, trait := range m.get("traits").items() {
		traits = append(traits, d.resolve(trait))
	}
	traits = append(traits, m)
	title := cmp.Or(traits.get("name").Text(), traits.get("messageId").Text(), m.name)
	title = title[strings.LastIndex(title, ".")+1:] // without a Java package
	summary := cmp.Or(traits.get("summary").Text(), traits.get("description").Text())

	payload, format := m.get("payload"), traits.get("schemaFormat").Text()
	if multi := d.resolve(payload); multi.Get("schemaFormat") != nil {
		payload, format = multi.get("schema"), multi.Get("schemaFormat").Text()
	}
	empty := []body{{&shape{place: m.place(), kind: spec.Struct}, title, summary}}
	if format != "" && !strings.Contains(format, "asyncapi") && !strings.Contains(format, "openapi") && !strings.Contains(format, "schema+") {
		d.warnf(m.place(), "qgen reads no %s, so this message has no fields", format)
		return empty
	}
	var shapes []*shape
	whole := d.flatten(payload, map[*spec.Node]bool{})
	if choices := d.choices(whole); len(choices) < 2 {
		s, _ := d.shape(payload)
		shapes = append(shapes, s)
	} else {
		title, summary = "", ""
		for _, choice := range choices {
			var s *shape
			if d.expanding = whole.get("properties").Node != nil; d.expanding { // each choice has the shared members too
				s = d.combined(payload, choice)
			} else {
				s, _ = d.shape(choice)
			}
			shapes = append(shapes, s)
		}
	}
	for _, s := range shapes {
		if s.kind != spec.Struct {
			d.warnf(m.place(), "a body must be a JSON object, and this payload is no object with named members, so the message has no fields")
			return empty
		}
		bodies = append(bodies, body{s, title, summary})
	}
	return bodies
}

// discriminate finds a member that has one value in each body, and another in each. It takes an
// optional one only if there is no other, and makes that required.
func (d *document) discriminate(bodies []body) (member string, tags []string) {
	required := slices.DeleteFunc(slices.Clone(bodies[0].fields), func(f *field) bool { return f.optional })
	for _, candidate := range append(required, bodies[0].fields...) {
		var fields []*field
		tags = nil
		for _, b := range bodies {
			for _, f := range b.fields {
				if f.member == candidate.member && !f.nullable && len(f.values) == 1 && f.values[0] != "" && !slices.Contains(tags, f.values[0]) {
					fields, tags = append(fields, f), append(tags, f.values[0])
				}
			}
		}
		if len(bodies) > 1 && len(tags) == len(bodies) {
			for _, f := range fields {
				if f.optional {
					d.warnf(f.place, "the member %q tells the channel's messages apart, so it is now required", f.member)
				}
				f.optional, f.shape = false, &shape{place: f.place, kind: spec.String}
			}
			return candidate.member, tags
		}
	}
	return "", nil
}

// union returns a struct that each of bodies fits.
func (d *document) union(bodies []body) *shape {
	all, byName, count := &shape{place: bodies[0].place, kind: spec.Struct}, map[string]*field{}, map[string]int{}
	for _, b := range bodies {
		for _, f := range b.fields {
			count[f.member]++
			merged := byName[f.member]
			switch {
			case merged == nil:
				byName[f.member] = new(*f)
				all.fields = append(all.fields, byName[f.member])
				continue
			case merged.shape == f.shape:
			case merged.kind == f.kind && f.item == nil && f.kind != spec.Struct && f.kind != spec.Enum:
				merged.shape = &shape{place: f.place, kind: f.kind, nullable: merged.nullable}
			default:
				d.warnf(f.place, "the messages of a channel disagree on the type of %q, so it is json", f.member)
				merged.shape = &shape{place: f.place, kind: spec.JSON, nullable: merged.nullable}
			}
			merged.optional = merged.optional || f.optional || f.nullable
		}
	}
	for _, f := range all.fields {
		f.optional = f.optional || count[f.member] < len(bodies)
	}
	return all
}
