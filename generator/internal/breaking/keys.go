package breaking

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A layout is how a channel's keys are made.
type layout struct {
	format string            // with {} for each value
	fields []string          // in the order of the key
	forms  map[string]string // how each field's value is written
}

func layoutOf(ch channel) layout {
	l := layout{format: ch.m.KeyFormat, forms: map[string]string{}}
	for _, path := range ch.m.Key {
		form := map[spec.Kind]spec.Kind{spec.Int32: spec.Int64, spec.Enum: spec.String}[path.Last().Type.Kind]
		if form == "" {
			form = path.Last().Type.Kind
		}
		l.fields, l.forms[path.String()] = append(l.fields, path.String()), string(form)
	}
	if l.fields == nil {
		l.fields, l.forms["$id"] = []string{"$id"}, "id"
	}
	if l.format == "" {
		if l.format = ch.q.Name; ch.tag != "" {
			l.format += "/" + strings.ReplaceAll(url.QueryEscape(ch.tag), "+", "%20")
		}
		l.format += strings.Repeat(":{}", len(l.fields))
	}
	return l
}

// String returns the layout as a key_format.
func (l layout) String() string { return spec.KeyFormat(l.format, l.fields) }

func (c *comparison) key(p pair) {
	old, now := layoutOf(p.old), layoutOf(p.now)
	sameValues := maps.Equal(old.forms, now.forms)
	switch {
	case old.format != now.format || !slices.Equal(old.fields, now.fields):
		way := ""
		if sameValues && len(p.now.r.Tags) <= 1 { // one format cannot keep the keys of two tags apart
			way = fmt.Sprintf("keep the old keys with `key_format: '%s'`", strings.ReplaceAll(old.String(), "'", "''"))
		}
		c.report(keyChanged, p.old.String(), p.now.m.Pos, way, "the key of %s goes from %s to %s", p.now.m.Name, old, now)
	case !sameValues:
		c.report(keyChanged, p.old.String(), p.now.m.Pos, "", "a key field of %s has a type that is written otherwise in a key", p.now.m.Name)
	}
}

// values holds, for each form, a value in a key and a pattern for all of them.
var values = map[string][2]string{
	string(spec.Int64): {"1", `-?\d+`}, string(spec.Decimal): {"1", `-?[\d.]+`}, string(spec.Bool): {"true", `(?:true|false)`},
	string(spec.UUID): {"00000000-0000-0000-0000-000000000000", `[\da-f-]{36}`}, string(spec.Date): {"2026-01-31", `\d{4}-\d\d-\d\d`},
	string(spec.Timestamp): {"2026-01-31T00%3A00%3A00Z", `[\dTA%.-]+Z`},
}

// keys stands for the keys of a channel.
type keys struct {
	channel
	changed bool
	example string
	pattern *regexp.Regexp
}

func keysOf(ch channel, before map[string]string) keys {
	l := layoutOf(ch)
	k, pattern := keys{channel: ch, changed: before[ch.String()] != l.format}, "^"
	for i, literal := range strings.Split(l.format, "{}") {
		k.example, pattern = k.example+literal, pattern+regexp.QuoteMeta(literal)
		if i < len(l.fields) {
			v := cmp.Or(values[l.forms[l.fields[i]]], [2]string{"1", `[\w.~%-]+`})
			k.example, pattern = k.example+v[0], pattern+v[1]
		}
	}
	k.pattern = regexp.MustCompile(pattern + "$")
	return k
}

// sharedKeys reports two messages of which one can now have a key of the other's. Default layouts
// never meet, so one of them has a key_format.
func (c *comparison) sharedKeys(old, now *spec.Spec) {
	before := map[string]string{}
	olds, _ := channels(old.Queues...)
	for _, ch := range olds {
		before[ch.String()] = layoutOf(ch).format
	}
	var earlier, formatted []keys
	nows, _ := channels(now.Queues...)
	for _, ch := range nows {
		k, rivals := keysOf(ch, before), formatted
		if ch.m.KeyFormat != "" {
			rivals, formatted = earlier, append(formatted, k)
		}
		for _, other := range rivals {
			if other.m != k.m && (k.changed || other.changed) && (k.pattern.MatchString(other.example) || other.pattern.MatchString(k.example)) {
				c.report(keyShared, k.String(), k.m.Pos, "", "the keys of %s (%s) and of %s (%s) can now be equal", other.m.Name, layoutOf(other.channel), k.m.Name, layoutOf(ch))
			}
		}
		earlier = append(earlier, k)
	}
}
