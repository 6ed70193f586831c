package generator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Queue is a queue of a spec, for a program that has no generated code.
type Queue struct{ queue *spec.Queue }

// LoadQueue returns a queue of a spec, or nil and what is wrong with the spec. The name may be left
// empty if the spec has only one queue.
func LoadQueue(specFile, name string) (*Queue, Report, error) {
	q, report, err := loadQueue(specFile, name)
	if q == nil {
		return nil, report, err
	}
	return &Queue{q}, report, nil
}

// QueueNames returns the names of a spec's queues, or nil and what is wrong with the spec.
func QueueNames(specFile string) (names []string, _ Report, _ error) {
	s, report, err := load(specFile)
	if s == nil {
		return nil, report, err
	}
	for _, q := range s.Queues {
		names = append(names, q.Name)
	}
	return names, report, nil
}

// Wire returns the queue as the runtime sees it.
func (q *Queue) Wire() *wire.Queue { return q.queue.Wire() }

// maxBodies is the most that Bodies reads. It holds them all, so that none is sent before each is checked.
const maxBodies = 256 << 20

// Bodies returns the messages in a file of JSON objects, one after another as in JSON Lines or in an
// array, if a consumer would accept each. Spacing between their values is dropped.
func (q *Queue) Bodies(file string, r io.Reader) (bodies [][]byte, _ Report, _ error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBodies+1))
	if err != nil {
		return nil, Report{}, err
	}
	findings := finding.List{File: file}
	if len(data) > maxBodies {
		findings.Add(finding.Error, "too-large", spec.Pos{}, "the file is larger than %d MB; send it in parts", maxBodies>>20)
		return nil, Report{Findings: findings.Sorted()}, nil
	}
	data = textfile.Decode(data)
	fail := func(offset int, err error) {
		findings.Add(finding.Error, "invalid-payload", finding.PosOf(data, offset), "%v", err)
	}

	const enough = 20 // findings, each of which takes a pass over the file
	values := json.NewDecoder(bytes.NewReader(data))
	inArray := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	if inArray {
		_, _ = values.Token() // it is the bracket
	}
	for findings.Len() < enough {
		var body json.RawMessage
		start := int(values.InputOffset())
		start = len(data) - len(bytes.TrimLeft(data[start:], " \t\r\n,"))
		if inArray && !values.More() {
			if rest := bytes.TrimSpace(data[start:]); string(rest) != "]" {
				fail(start, errors.New("the array must end here, and the file with it"))
			}
			break
		}
		if err := values.Decode(&body); err != nil {
			if err != io.EOF || inArray {
				fail(start, fmt.Errorf("the value that starts here is not JSON: %w", err))
			}
			break
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, body) // it has just been parsed
		if _, _, err := payload.Check(q.queue, compact.Bytes(), "ID"); err != nil {
			_, _, placed := payload.Check(q.queue, body, "ID")
			if problem, ok := errors.AsType[*wire.Error](placed); ok {
				start += problem.Offset
			}
			fail(start, err)
		}
		bodies = append(bodies, compact.Bytes())
	}
	if len(bodies)+findings.Len() == 0 {
		fail(0, errors.New("the file holds no message"))
	}
	if findings.Len() > 0 {
		bodies = nil
	}
	return bodies, Report{Findings: findings.Sorted()}, nil
}

// Keys makes the keys of one message on a queue.
type Keys struct{ keys *payload.Keys }

// Fields returns the names of the key's fields, in its order.
func (k Keys) Fields() []string { return slices.Clone(k.keys.Names) }

// Make returns the key for the values of its fields, given as text in the key's order.
func (k Keys) Make(values []string) (string, error) { return k.keys.Make(values) }

// Split returns the values in a key that another program has made, by putting them into the key's
// layout as they are.
func (k Keys) Split(key string) ([]string, error) { return k.keys.Split(key) }

// Keys returns those of the message with the given tag, which may be left empty if the queue has
// at most one.
func (q *Queue) Keys(tag string) (Keys, error) {
	var tags []string
	for _, r := range q.queue.Routes {
		tags = append(tags, r.AllTags()...)
	}
	if len(tags) == 1 {
		tag = cmp.Or(tag, tags[0])
	}
	for _, r := range q.queue.Routes {
		if slices.Contains(r.AllTags(), tag) {
			return Keys{payload.NewKeys(q.queue, r.Message, tag)}, nil
		}
	}
	if q.queue.Discriminator == "" {
		return Keys{}, usagef("the queue %s has no tags", q.queue.Name)
	}
	return Keys{}, usagef("name one of the tags of the queue %s with --tag: %q", q.queue.Name, tags)
}
