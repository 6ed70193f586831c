package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/runtime/wire"
)

// MaxSample is the size of the largest sample, in bytes.
const MaxSample = spec.LargestMaxMessageSize

// maxMembers is how many different members an object may have. One with more is probably a map.
const maxMembers = 1000

// A Sample is a file that holds one payload.
type Sample struct {
	File string
	Data []byte
}

// Samples returns a spec under which each of the payloads is valid, or nil if a finding is an error.
// If queueName is empty, the queue is named after the first file.
func Samples(samples []Sample, queueName string, keys []string) ([]byte, []finding.Finding) {
	report := &reporter{}
	root := &shape{}
	largest := 0
	anyBody := &wire.Queue{MaxMessageSize: MaxSample}
	var decoded []Sample
	for _, sample := range samples {
		sample.Data = textfile.Decode(sample.Data)
		if _, err := anyBody.Parse(sample.Data); err != nil {
			reportInvalid(report, sample, err)
			continue
		}
		newSampleReader(report, sample).readValue(root)
		decoded = append(decoded, sample)
		largest = max(largest, len(sample.Data))
	}
	if root.kind == spec.JSON {
		report.errorf(root.place, "the payload has too many members for a message; import a part of it")
	}
	if report.failed() {
		return nil, report.findings
	}

	d := newDraft(report, keys)
	name := cmp.Or(queueName, fileStem(samples[0].File))
	_, queue := d.addQueue(name)
	queue.setText("message", d.addMessage(root, name))
	if largest > spec.DefaultMaxMessageSize {
		report.warnf(root.place,
			"a sample has %d bytes, which is more than Cloudflare Queues takes; max_message_size is raised", largest)
		queue.add("max_message_size", unquoted(strconv.Itoa(spec.LargestMaxMessageSize)))
	}
	addPlaceholderConsumer(queue)

	text, _ := d.finish(samples[0].File, "")
	if text != nil {
		checkSamples(report, text, decoded)
	}
	if report.failed() {
		return nil, report.findings
	}
	return text, report.findings
}

// checkSamples reports the samples that the new spec refuses. That can happen if the user has given
// a key that is empty in one of them.
func checkSamples(report *reporter, specText []byte, samples []Sample) {
	s, _ := spec.Load("", specText) // draft.finish has checked the spec.
	for _, sample := range samples {
		if _, _, err := payload.Check(s.Queues[0], sample.Data, payload.PlaceholderID); err != nil {
			reportInvalid(report, sample, err)
		}
	}
}

func reportInvalid(report *reporter, sample Sample, err error) {
	at := place{file: sample.File}
	if problem, ok := errors.AsType[*wire.Error](err); ok {
		at.pos = finding.PosOf(sample.Data, problem.Offset)
	}
	report.errorf(at, "%v", err)
}

// A sampleReader reads one sample, and widens shapes until they fit its values.
type sampleReader struct {
	report  *reporter
	decoder *json.Decoder
	text    []byte // valid JSON
	offset  int    // of the end of the last token
	at      place  // of the end of the last token
}

func newSampleReader(report *reporter, sample Sample) *sampleReader {
	decoder := json.NewDecoder(bytes.NewReader(sample.Data))
	decoder.UseNumber()
	return &sampleReader{
		report:  report,
		decoder: decoder,
		text:    sample.Data,
		at:      place{file: sample.File, pos: spec.Pos{Line: 1}},
	}
}

func (r *sampleReader) nextToken() json.Token {
	next, _ := r.decoder.Token() // The text is known to be valid.
	for ; r.offset < int(r.decoder.InputOffset()); r.offset++ {
		r.at.pos.Column++
		if r.text[r.offset] == '\n' {
			r.at.pos = spec.Pos{Line: r.at.pos.Line + 1}
		}
	}
	return next
}

// readValue reads the next value, and widens s to fit it.
func (r *sampleReader) readValue(s *shape) {
	next := r.nextToken()
	if s.place.file == "" {
		s.place = r.at
	}
	switch next := next.(type) {
	case nil:
		s.nullable = true
	case bool:
		r.widen(s, spec.Bool)
	case string:
		r.widen(s, kindOfString(next))
		s.hasEmptyString = s.hasEmptyString || next == ""
	case json.Number:
		r.readNumber(s, next)
	case json.Delim:
		if next == '{' {
			r.readMembers(s)
		} else {
			r.readItems(s)
		}
		r.nextToken() // This is the closing brace or bracket.
	}
}

func (r *sampleReader) readNumber(s *shape, number json.Number) {
	if n, err := number.Int64(); err == nil {
		s.hasLargeInteger = s.hasLargeInteger || n > 1<<53 || n < -1<<53
		r.widen(s, spec.Int64)
		return
	}
	if _, err := number.Float64(); err == nil && strings.ContainsAny(string(number), ".eE") {
		r.widen(s, spec.Float64)
		return
	}
	r.report.warnf(r.at, "this number fits neither int64 nor float64 exactly, so its field is json")
	s.kind = spec.JSON
}

func (r *sampleReader) readItems(s *shape) {
	r.widen(s, spec.List)
	if s.item == nil {
		s.item = &shape{place: r.at}
	}
	for r.decoder.More() {
		r.readValue(s.item)
	}
}

// readMembers reads an object. A member is optional if this object or an earlier one lacks it.
func (r *sampleReader) readMembers(s *shape) {
	isFirstValue := s.kind == ""
	r.widen(s, spec.Struct)

	fields := map[string]*field{}
	for _, f := range s.fields {
		fields[f.name] = f
	}
	present := map[string]bool{}
	for r.decoder.More() {
		name, _ := r.nextToken().(string)
		if fields[name] == nil {
			fields[name] = &field{name: name, shape: &shape{}, optional: !isFirstValue}
			s.fields = append(s.fields, fields[name])
		}
		present[name] = true
		r.readValue(fields[name].shape)
	}
	for _, f := range s.fields {
		f.optional = f.optional || !present[f.name]
	}

	if len(s.fields) > maxMembers && s.kind == spec.Struct {
		r.report.warnf(r.at, "this object has more than %d different members, so it is json", maxMembers)
		s.kind = spec.JSON
	}
	if s.kind != spec.Struct {
		s.fields = nil
	}
}

// widen changes the kind of s to the narrowest one that also holds values of the given kind.
func (r *sampleReader) widen(s *shape, kind spec.Kind) {
	bothAmong := func(kinds ...spec.Kind) bool { return slices.Contains(kinds, s.kind) && slices.Contains(kinds, kind) }
	switch {
	case s.kind == "" || s.kind == kind:
		s.kind = kind
	case bothAmong(spec.Int64, spec.Float64) && !s.hasLargeInteger:
		s.kind = spec.Float64
	case bothAmong(spec.String, spec.Timestamp, spec.Date, spec.UUID):
		s.kind = spec.String
	case s.kind != spec.JSON:
		r.report.warnf(r.at, "this is a %s, and elsewhere a %s, so its field is json", kind, s.kind)
		s.kind = spec.JSON
	}
}

// kindOfString returns the narrowest kind as which the runtime accepts a string.
func kindOfString(text string) spec.Kind {
	const shortest, longest = len("2026-01-31"), 40
	if len(text) < shortest || len(text) > longest {
		return spec.String
	}
	switch {
	case accepts(wire.Timestamp(), text):
		return spec.Timestamp
	case accepts(wire.Date[string](), text):
		return spec.Date
	case accepts(wire.UUID(), text):
		return spec.UUID
	}
	return spec.String
}

// accepts reports whether the runtime takes text as a value of t.
func accepts[T any](t wire.Type[T], text string) bool {
	body, _ := json.Marshal(map[string]string{"v": text}) // Marshaling a string cannot fail.
	bind := func(v *T, c *wire.Codec) { wire.Required(c, "v", v, t) }
	return wire.Unmarshal(body, new(T), bind) == nil
}
