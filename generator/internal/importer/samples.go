package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/runtime/wire"
)

// MaxSample is the size of the largest sample, in bytes.
const MaxSample = 8_000_000

// A Sample is a file that holds one payload.
type Sample struct {
	File string
	Data []byte
}

// Samples returns a spec under which each of the payloads is valid, or nil if a finding is an error.
func Samples(samples []Sample, queue string, keys []string) ([]byte, []finding.Finding) {
	d, root, largest := newDraft(keys), &shape{}, 0
	anyBody := &wire.Queue{MaxMessageSize: MaxSample}
	for i, s := range samples {
		body := textfile.Decode(s.Data)
		if _, err := anyBody.Parse(body); err != nil {
			d.invalid(s.File, body, err)
			continue
		}
		samples[i].Data, largest = body, max(largest, len(body))
		dec := json.NewDecoder(bytes.NewReader(body))
		dec.UseNumber()
		r := reader{draft: d, dec: dec, text: body, at: place{s.File, spec.Pos{Line: 1}}}
		r.value(root)
	}
	first := samples[0].File
	if root.kind == spec.JSON {
		d.errorf(root.place, "the payload has too many members for a message; import a part of it")
	}
	if finding.HasError(d.findings) {
		return nil, d.findings
	}
	stem := cmp.Or(queue, strings.TrimSuffix(filepath.Base(first), filepath.Ext(first)))
	_, q := d.queue(stem)
	q.setText("message", d.message(root, stem))
	if largest > 127_000 {
		d.warnf(root.place, "a sample has %d bytes, which is more than Cloudflare Queues takes; max_message_size is raised", largest)
		q.add("max_message_size", bare("8000000"))
	}
	placeholderConsumer(q)

	text, findings := d.finish(first, "")
	if s, _ := spec.Load("", text); s != nil {
		for _, sample := range samples { // a key that the user gave may be empty in one
			if _, _, err := payload.Check(s.Queues[0], sample.Data, "id"); err != nil {
				d.invalid(sample.File, sample.Data, err)
				text, findings = nil, d.findings
			}
		}
	}
	return text, findings
}

func (d *draft) invalid(file string, body []byte, err error) {
	at := place{file: file}
	if e, ok := errors.AsType[*wire.Error](err); ok {
		at.Pos = finding.PosOf(body, e.Offset)
	}
	d.errorf(at, "%v", err)
}

// A reader widens shapes until they fit the values that it reads.
type reader struct {
	*draft
	dec    *json.Decoder
	text   []byte
	at     place
	offset int
}

func (r *reader) token() json.Token {
	token, _ := r.dec.Token() // the body is known to be JSON
	for ; r.offset < int(r.dec.InputOffset()); r.offset++ {
		if r.at.Column++; r.text[r.offset] == '\n' {
			r.at.Line, r.at.Column = r.at.Line+1, 0
		}
	}
	return token
}

func (r *reader) value(s *shape) {
	token := r.token()
	first := s.kind == ""
	if s.file == "" {
		s.place = r.at
	}
	switch token := token.(type) {
	case nil:
		s.nullable = true
	case bool:
		r.widen(s, spec.Bool)
	case string:
		r.widen(s, textKind(token))
		s.empty = s.empty || token == ""
	case json.Number:
		n, notInt := token.Int64()
		_, notFloat := token.Float64()
		switch {
		case notInt == nil:
			s.large = s.large || n > 1<<53 || n < -1<<53
			r.widen(s, spec.Int64)
		case notFloat == nil && strings.ContainsAny(string(token), ".eE"):
			r.widen(s, spec.Float64)
		default:
			r.warnf(r.at, "this number fits neither int64 nor float64 exactly, so its field is json")
			s.kind = spec.JSON
		}
	case json.Delim:
		if token == '{' {
			r.widen(s, spec.Struct)
			r.object(s, first)
		} else {
			r.widen(s, spec.List)
			for s.item = cmp.Or(s.item, &shape{place: r.at}); r.dec.More(); {
				r.value(s.item)
			}
		}
		r.token()
	}
}

func (r *reader) object(s *shape, first bool) {
	known, present := map[string]*field{}, map[string]bool{}
	for _, f := range s.fields {
		known[f.member] = f
	}
	for r.dec.More() {
		name, _ := r.token().(string)
		if known[name] == nil {
			known[name] = &field{shape: &shape{}, member: name, optional: !first}
			s.fields = append(s.fields, known[name])
		}
		present[name] = true
		r.value(known[name].shape)
	}
	for _, f := range s.fields {
		f.optional = f.optional || !present[f.member]
	}
	const most = 1000
	if len(s.fields) > most && s.kind == spec.Struct {
		r.warnf(r.at, "this object has more than %d different members, so it is json", most)
		s.kind = spec.JSON
	}
	if s.kind != spec.Struct {
		s.fields = nil
	}
}

func (r *reader) widen(s *shape, kind spec.Kind) {
	both := func(kinds ...spec.Kind) bool { return slices.Contains(kinds, s.kind) && slices.Contains(kinds, kind) }
	switch {
	case s.kind == "" || s.kind == kind:
		s.kind = kind
	case both(spec.Int64, spec.Float64) && !s.large:
		s.kind = spec.Float64
	case both(spec.String, spec.Timestamp, spec.Date, spec.UUID):
		s.kind = spec.String
	case s.kind != spec.JSON:
		r.warnf(r.at, "this is a %s, and elsewhere a %s, so its field is json", kind, s.kind)
		s.kind = spec.JSON
	}
}

// textKind returns the narrowest type that the runtime itself accepts a string as.
func textKind(s string) spec.Kind {
	body, _ := json.Marshal(map[string]string{"v": s}) // a string always can be
	switch {
	case len(s) < len("2026-01-31") || len(s) > 40:
	case accepts(body, wire.Timestamp()):
		return spec.Timestamp
	case accepts(body, wire.Date[string]()):
		return spec.Date
	case accepts(body, wire.UUID()):
		return spec.UUID
	}
	return spec.String
}

func accepts[T any](body []byte, t wire.Type[T]) bool {
	return wire.Unmarshal(body, new(T), func(v *T, c *wire.Codec) { wire.Required(c, "v", v, t) }) == nil
}
