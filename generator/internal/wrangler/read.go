package wrangler

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// MaxSize is the size of the largest wrangler file, in bytes.
const MaxSize = 1 << 20

// A File is what one environment of a wrangler file says of queues.
type File struct {
	Queues
	Env       string
	Scheduled bool
	Others    []string // the other environments that have queues
}

type environment struct {
	Queues   Queues                    `json:"queues"`
	Triggers *struct{ Crons []string } `json:"triggers"`
}

// Read reads an environment, or the top level, of a TOML or JSONC file. It returns nil after a finding.
func Read(data []byte, env string, findings *finding.List) *File {
	fail := func(at spec.Pos, format string, args ...any) *File {
		findings.Add(finding.Error, "invalid-wrangler-file", at, format, args...)
		return nil
	}
	if len(data) > MaxSize {
		return fail(spec.Pos{}, "the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	text := textfile.Decode(data)
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 20_000 { // the parsers recurse
		return fail(spec.Pos{}, "the file has more than the limit of 20,000 lists and tables")
	}
	standard, at, err := toJSON(findings.File, text)
	if err != nil {
		return fail(at, "%v", err)
	}
	var doc struct {
		environment
		Env map[string]environment `json:"env"`
	}
	if err := json.Unmarshal(standard, &doc); err != nil {
		if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field != "" {
			name := e.Field[strings.LastIndex(e.Field, ".")+1:]
			return fail(finding.PosOf(text, max(bytes.Index(text, []byte(name)), 0)), "%s cannot be this kind of value (%s); a number, for one, has no quotes", name, e.Value)
		}
		return fail(spec.Pos{}, "the file must hold a table of settings")
	}

	chosen, exists := doc.Env[env]
	if env == "" {
		chosen = doc.environment
	} else if !exists {
		return fail(spec.Pos{}, "the file has no environment %q; it has %q", env, slices.Sorted(maps.Keys(doc.Env)))
	}
	if chosen.Triggers == nil { // an environment inherits triggers, and no queues
		chosen.Triggers = doc.Triggers
	}
	f := &File{Queues: chosen.Queues, Env: env, Scheduled: chosen.Triggers != nil && len(chosen.Triggers.Crons) > 0}
	for _, name := range slices.Sorted(maps.Keys(doc.Env)) {
		if q := doc.Env[name].Queues; name != env && len(q.Producers)+len(q.Consumers) > 0 {
			f.Others = append(f.Others, name)
		}
	}
	f.locate(text)
	return f
}

var hujsonPlace = regexp.MustCompile(`^hujson: line (\d+), column (\d+): (.*)`)

func toJSON(file string, text []byte) (standard []byte, at spec.Pos, err error) {
	if !strings.EqualFold(filepath.Ext(file), ".toml") {
		if standard, err = hujson.Standardize(append(slices.Clone(text), '\n')); err != nil {
			if m := hujsonPlace.FindStringSubmatch(err.Error()); m != nil {
				_, _ = json.Unmarshal([]byte(m[1]), &at.Line), json.Unmarshal([]byte(m[2]), &at.Column) // digits
				err = errors.New("not valid JSON: " + m[3])
			}
		}
		return standard, at, err
	}
	var doc map[string]any
	if err = toml.Unmarshal(text, &doc); err != nil {
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			at.Line, at.Column = e.Position()
		}
		return nil, at, errors.New("not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: "))
	}
	standard, err = json.Marshal(doc)
	return standard, at, err
}

var (
	queueLine   = regexp.MustCompile(`\bqueue["']?\s*[:=]\s*["']([^"'\n]*)["']`)
	commentLine = regexp.MustCompile(`(?m)^[ \t]*(#|//).*`)
)

// locate finds the line that names each queue. Neither parser keeps positions, so it goes by the
// text, and by whether "producers" or "consumers" last came before.
func (f *File) locate(text []byte) {
	text = commentLine.ReplaceAll(text, nil)
	start := 0
	if f.Env != "" {
		if span := regexp.MustCompile(`env\.["']?` + regexp.QuoteMeta(f.Env) + `\b|"` + regexp.QuoteMeta(f.Env) + `"\s*:`).FindIndex(text); span != nil {
			start = span[0]
		}
	}
	type entry struct {
		consumer bool
		queue    string
	}
	places, consumer, from := map[entry]spec.Pos{}, false, start
	line := finding.PosOf(text, start).Line
	for _, m := range queueLine.FindAllSubmatchIndex(text[start:], -1) {
		between := text[from : start+m[0]]
		if c, p := bytes.LastIndex(between, []byte("consumers")), bytes.LastIndex(between, []byte("producers")); c != p {
			consumer = c > p
		}
		from, line = start+m[0], line+bytes.Count(between, []byte("\n"))
		if e := (entry{consumer, string(text[start+m[2] : start+m[3]])}); places[e].Line == 0 {
			places[e] = spec.Pos{Line: line, Column: from - bytes.LastIndexByte(text[:from], '\n')}
		}
	}
	for i, p := range f.Producers {
		f.Producers[i].at = places[entry{false, p.Queue}]
	}
	for i, c := range f.Consumers {
		f.Consumers[i].at = places[entry{true, c.Queue}]
	}
}

// EnvHint points to the environments that have queues, for when this one lacks something.
func (f *File) EnvHint() string {
	if f.Env != "" || len(f.Others) == 0 {
		return ""
	}
	return " (or choose an environment with --env: " + strings.Join(f.Others, ", ") + ")"
}
