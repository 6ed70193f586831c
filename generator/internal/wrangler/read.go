package wrangler

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// MaxSize is the size of the largest wrangler file, in bytes.
const MaxSize = 1 << 20

// maxBrackets bounds how deep a file can nest, because the parsers recurse.
const maxBrackets = 20_000

// A File is what one environment of a wrangler file says of queues.
type File struct {
	Queues    Queues
	Env       string   // empty for the top level
	Crons     []string // the cron triggers
	OtherEnvs []string // the other environments that have queues

	cronsPos spec.Pos // of the first cron trigger
}

// A document is the parts of a wrangler file that qgen reads.
type document struct {
	environment                        // the top level
	Env         map[string]environment `json:"env"`
}

type environment struct {
	Queues   Queues                    `json:"queues"`
	Triggers *struct{ Crons []string } `json:"triggers"`
}

// Read reads an environment, or the top level, of a TOML or JSONC file. It takes the format from the
// name of the file in findings. It returns nil after a finding.
func Read(data []byte, env string, findings *finding.List) *File {
	file, at, err := read(findings.File, data, env)
	if err != nil {
		findings.Errorf("invalid-wrangler-file", at, "%v", err)
	}
	return file
}

// read returns an error together with its position, if that is known. So do the functions that it calls.
func read(fileName string, data []byte, env string) (*File, spec.Pos, error) {
	if len(data) > MaxSize {
		return nil, spec.Pos{}, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	text := textfile.Decode(data)
	doc, at, err := parse(fileName, text)
	if err != nil {
		return nil, at, err
	}

	envNames := slices.Sorted(maps.Keys(doc.Env))
	chosen := doc.environment
	if env != "" {
		if !slices.Contains(envNames, env) {
			return nil, spec.Pos{}, fmt.Errorf("the file has no environment %q; it has %q", env, envNames)
		}
		chosen = doc.Env[env]
	}
	triggers := cmp.Or(chosen.Triggers, doc.Triggers) // An environment inherits triggers, but not queues.

	file := &File{Queues: chosen.Queues, Env: env}
	if triggers != nil {
		file.Crons = triggers.Crons
	}
	for _, name := range envNames {
		if queues := doc.Env[name].Queues; name != env && len(queues.Producers)+len(queues.Consumers) > 0 {
			file.OtherEnvs = append(file.OtherEnvs, name)
		}
	}
	file.locateQueues(text)
	file.locateCrons(text)
	return file, spec.Pos{}, nil
}

func parse(fileName string, text []byte) (*document, spec.Pos, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, spec.Pos{}, errors.New("the file has more than the limit of 20,000 lists and tables")
	}
	toJSON := jsoncToJSON
	if strings.EqualFold(filepath.Ext(fileName), ".toml") {
		toJSON = tomlToJSON
	}
	standard, at, err := toJSON(text)
	if err != nil {
		return nil, at, err
	}

	doc := new(document)
	err = json.Unmarshal(standard, doc)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		key := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		at := finding.PosOf(text, max(bytes.Index(text, []byte(key)), 0))
		return nil, at, fmt.Errorf("%s cannot be this kind of value (%s); a number, for one, has no quotes",
			key, mismatch.Value)
	}
	if err != nil {
		return nil, spec.Pos{}, errors.New("the file must hold a table of settings")
	}
	return doc, spec.Pos{}, nil
}

var hujsonError = regexp.MustCompile(`^hujson: line (\d+), column (\d+): (.*)`)

func jsoncToJSON(text []byte) ([]byte, spec.Pos, error) {
	// hujson changes its input, and refuses a last comment that no new line follows.
	standard, err := hujson.Standardize(append(slices.Clone(text), '\n'))
	if err == nil {
		return standard, spec.Pos{}, nil
	}
	match := hujsonError.FindStringSubmatch(err.Error())
	if match == nil {
		return nil, spec.Pos{}, err
	}
	line, _ := strconv.Atoi(match[1]) // The pattern allows only digits.
	column, _ := strconv.Atoi(match[2])
	return nil, spec.Pos{Line: line, Column: column}, errors.New("not valid JSON: " + match[3])
}

func tomlToJSON(text []byte) ([]byte, spec.Pos, error) {
	var doc map[string]any
	if err := toml.Unmarshal(text, &doc); err != nil {
		var at spec.Pos
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			at.Line, at.Column = decodeErr.Position()
		}
		return nil, at, errors.New("not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: "))
	}
	standard, err := json.Marshal(doc)
	return standard, spec.Pos{}, err
}

// envHint returns the end of a finding about something that the top level lacks. It names the
// environments that have queues, if there are any.
func (f *File) envHint() string {
	if f.Env != "" || len(f.OtherEnvs) == 0 {
		return ""
	}
	return " (or choose an environment with --env: " + strings.Join(f.OtherEnvs, ", ") + ")"
}
