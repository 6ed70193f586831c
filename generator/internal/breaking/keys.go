package breaking

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/keylayout"
)

// A keyShape is all that decides which key a channel gives a message.
type keyShape struct {
	layout *keylayout.Layout
	names  []string             // of the values, in the order of the key
	kinds  map[string]spec.Kind // by name; kinds that are written alike in a key are the same here
}

// messageIDKind stands for the broker's message id, which has no kind in a spec.
const messageIDKind spec.Kind = "id"

func keyShapeOf(ch *channel) keyShape {
	shape := keyShape{
		layout: ch.queue.KeyLayout(ch.message, ch.tag),
		names:  ch.message.KeyNames(),
		kinds:  map[string]spec.Kind{},
	}
	if len(ch.message.Key) == 0 {
		shape.kinds[spec.MessageID] = messageIDKind
	}
	for _, path := range ch.message.Key {
		shape.kinds[path.String()] = storedKind(path)
	}
	return shape
}

// storedKind returns the kind of a field. Kinds whose values are stored alike, as in a key, have the same result.
func storedKind(path spec.Path) spec.Kind {
	kind := path.Last().Type.Kind
	switch kind {
	case spec.Int32:
		return spec.Int64
	case spec.Enum:
		return spec.String
	}
	return kind
}

// String returns the shape as a key_format.
func (s keyShape) String() string { return keylayout.WithNames(s.layout.Format(), s.names) }

// sameLayout reports whether both shapes have the same values in the same places, whatever their kinds are.
func (s keyShape) sameLayout(other keyShape) bool {
	return s.layout.Format() == other.layout.Format() && slices.Equal(s.names, other.names)
}

// compareKeys reports a change that gives the same message another key.
func compareKeys(r *reporter, old, now *channel) {
	before, after := keyShapeOf(old), keyShapeOf(now)
	sameValues := maps.Equal(before.kinds, after.kinds)
	m := now.message
	switch {
	case !before.sameLayout(after):
		broken := keyChanged
		if format := formatThatKeepsKeys(old, now); sameValues && format != "" {
			inYAML := strings.ReplaceAll(keylayout.WithNames(format, before.names), "'", "''")
			broken = broken.withAdvice("keep the old keys with `key_format: '" + inYAML + "'`")
		}
		r.errorf(broken, old.String(), m.Pos, "the key of %s goes from %s to %s", m.Name, before, after)
	case !sameValues:
		r.errorf(keyChanged, old.String(), m.Pos,
			"a key field of %s has a type that is written otherwise in a key", m.Name)
	}
}

// formatThatKeepsKeys returns a format under which now has the keys of old, or "" if there is none.
func formatThatKeepsKeys(old, now *channel) string {
	if len(now.route.Tags) > 1 {
		return "" // One format cannot keep the keys of two tags apart.
	}
	format := keyShapeOf(old).layout.Format()
	getsCopy := func(q *spec.Queue) bool { return q != now.queue && q.Takes(now.tag) }
	if now.queue.Topic == nil || !slices.ContainsFunc(now.queue.Topic.Subscribers, getsCopy) {
		return format
	}

	// Each subscriber needs keys of its own, so the format must have the queue's name as a placeholder.
	switch custom := old.message.KeyFormat; {
	case old.queue.Name != now.queue.Name:
		return ""
	case custom == "":
		return keylayout.QueuePlaceholder + strings.TrimPrefix(format, old.queue.Name)
	case strings.Contains(custom, keylayout.QueuePlaceholder):
		return custom
	}
	if rest, ok := strings.CutPrefix(format, old.queue.Name+":"); ok {
		return keylayout.QueuePlaceholder + ":" + rest
	}
	return ""
}

// A valueForm describes how the values of a kind look in a key.
type valueForm struct{ example, pattern string }

var (
	valueForms = map[spec.Kind]valueForm{
		spec.Int64:     {"1", `-?\d+`},
		spec.Decimal:   {"1", `-?[\d.]+`},
		spec.Bool:      {"true", `(?:true|false)`},
		spec.UUID:      {"00000000-0000-0000-0000-000000000000", `[\da-f-]{36}`},
		spec.Date:      {"2026-01-31", `\d{4}-\d\d-\d\d`},
		spec.Timestamp: {"2026-01-31T00%3A00%3A00Z", `[\dTA%.-]+Z`},
	}
	anyValueForm = valueForm{"1", "[" + keylayout.ValueChars + "]+"}
)

// A keySet stands for all the keys that a channel can have.
type keySet struct {
	channel *channel
	shape   keyShape
	changed bool // whether the channel is new, or has another layout than before
	example string
	pattern *regexp.Regexp
}

func newKeySet(ch *channel, oldFormat string) keySet {
	shape := keyShapeOf(ch)
	var example, pattern string
	for i, literal := range shape.layout.Literals() {
		example += literal
		pattern += regexp.QuoteMeta(literal)
		if i < len(shape.names) {
			form := cmp.Or(valueForms[shape.kinds[shape.names[i]]], anyValueForm)
			example += form.example
			pattern += form.pattern
		}
	}
	return keySet{
		channel: ch,
		shape:   shape,
		changed: shape.layout.Format() != oldFormat,
		example: example,
		pattern: regexp.MustCompile("^" + pattern + "$"),
	}
}

// overlaps reports whether the example of either set is also a key of the other.
func (k keySet) overlaps(other keySet) bool {
	return k.pattern.MatchString(other.example) || other.pattern.MatchString(k.example)
}

// checkSharedKeys reports two messages that can have the same key because of this change.
func checkSharedKeys(r *reporter, old, now *spec.Spec) {
	oldFormats := map[string]string{}
	for _, ch := range channelsOf(old.Queues...) {
		oldFormats[ch.String()] = keyShapeOf(ch).layout.Format()
	}

	var all, custom []keySet // the channels so far, and those of them that have a key_format
	for _, ch := range channelsOf(now.Queues...) {
		keys := newKeySet(ch, oldFormats[ch.String()])
		candidates := custom // Two default layouts never give the same key.
		if ch.message.KeyFormat != "" {
			candidates = all
			custom = append(custom, keys)
		}
		for _, other := range candidates {
			if other.channel.message != ch.message && (keys.changed || other.changed) && keys.overlaps(other) {
				r.errorf(keyShared, ch.String(), ch.message.Pos, "the keys of %s (%s) and of %s (%s) can now be equal",
					other.channel.message.Name, other.shape, ch.message.Name, keys.shape)
			}
		}
		all = append(all, keys)
	}
}
