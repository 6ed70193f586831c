package breaking

import (
	"fmt"
	"maps"
	"net/url"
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

// sharedKeys reports two messages that get one layout, and did not have it before.
func (c *comparison) sharedKeys(old, now *spec.Spec) {
	before := map[string]string{}
	olds, _ := channels(old.Queues...)
	for _, ch := range olds {
		before[ch.String()] = layoutOf(ch).format
	}
	first := map[string]channel{}
	nows, _ := channels(now.Queues...)
	for _, ch := range nows {
		format := layoutOf(ch).format
		other, taken := first[format]
		switch {
		case !taken:
			first[format] = ch
		case other.m != ch.m && (before[ch.String()] != format || before[other.String()] != format):
			c.report(keyShared, ch.String(), ch.m.Pos, "", "%s and %s now both have keys like %s", other.m.Name, ch.m.Name, layoutOf(ch))
		}
	}
}
