package generator

import (
	"errors"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Payload is a file that holds a valid message.
type Payload struct {
	File    string `json:"file"`
	Message string `json:"message"`
	Key     string `json:"key"` // for the key $id, "ID" stands for the broker's message id
	// Queue is the subscriber that gives the message this key. Only [ValidateForTopic] sets it.
	Queue string `json:"queue,omitempty"`
}

// Validate checks the body in each of files as a consumer of the queue would. The queue may be
// left empty if the spec has only one.
func Validate(specFile, queue string, files []string) (valid []Payload, _ Report, _ error) {
	q, report, err := loadQueue(specFile, queue)
	if q == nil {
		return nil, report, err
	}
	for _, file := range files {
		findings := finding.List{File: file}
		if p, ok := validateFile(q, file, &findings); ok {
			valid = append(valid, p)
		}
		report.Findings = append(report.Findings, findings.Sorted()...)
	}
	return valid, report, nil
}

// ValidateForTopic checks the body in each of files as the topic's publisher and its subscribers would.
// A valid body gives a payload for each subscriber that takes it.
func ValidateForTopic(specFile, topic string, files []string) (valid []Payload, _ Report, _ error) {
	t, report, err := loadTopic(specFile, topic)
	if t == nil {
		return nil, report, err
	}
	for _, file := range files {
		findings := finding.List{File: file}
		valid = append(valid, validateCopies(t, file, &findings)...)
		report.Findings = append(report.Findings, findings.Sorted()...)
	}
	return valid, report, nil
}

// validateFile returns the payload in a file, and whether a consumer would handle it.
func validateFile(q *spec.Queue, file string, findings *finding.List) (Payload, bool) {
	body, ok := readBody(file, q.MaxMessageSize, findings)
	if !ok {
		return Payload{}, false
	}
	message, identity, err := payload.Check(q, body, payload.PlaceholderID)
	if err == nil {
		return Payload{File: file, Message: message, Key: identity.Key}, true
	}

	at := posOfProblem(body, err)
	unknownTag := errors.Is(err, wire.ErrUnknownTag)
	switch {
	case unknownTag && q.Consumer != nil && q.Consumer.IgnoreUnknownTags:
		findings.Warnf("ignored-payload", at, "%v; the consumer ignores such a message", err)
	case unknownTag && q.Only != nil:
		findings.Errorf("invalid-payload", at, "%v; of the topic %s, the queue takes only %q",
			err, q.Topic.Name, q.Only)
	default:
		findings.Errorf("invalid-payload", at, "%v", err)
	}
	return Payload{}, false
}

// validateCopies returns the payload in a file for each subscriber of t that would handle it.
func validateCopies(t *spec.Topic, file string, findings *finding.List) []Payload {
	body, ok := readBody(file, t.MaxMessageSize, findings)
	if !ok {
		return nil
	}
	message, copies, err := payload.CheckForTopic(t, body, payload.PlaceholderID)
	if err != nil {
		findings.Errorf("invalid-payload", posOfProblem(body, err), "%v", err)
		return nil
	}
	if len(copies) == 0 {
		findings.Warnf("ignored-payload", spec.Pos{}, "this is a valid %s, but no subscriber takes it", message)
	}

	var valid []Payload
	for _, c := range copies {
		valid = append(valid, Payload{File: file, Message: message, Key: c.Key, Queue: c.Queue})
	}
	return valid
}

// readBody returns the body in a file, and whether it could be read.
func readBody(file string, maxSize int, findings *finding.List) ([]byte, bool) {
	data, err := textfile.Read(file, 2*maxSize+2) // This leaves room for the largest body in UTF-16.
	if err != nil {
		findings.Errorf("unreadable", spec.Pos{}, "%v", err)
		return nil, false
	}
	body := textfile.Decode(data)
	if len(body) != len(data) {
		findings.Warnf("byte-order-mark", spec.Pos{},
			"the file's byte order mark was passed over; a body on a queue must be UTF-8 without one")
	}
	return body, true
}

// posOfProblem returns the place in body that err is about.
func posOfProblem(body []byte, err error) spec.Pos {
	if problem, ok := errors.AsType[*wire.Error](err); ok {
		return finding.PosOf(body, problem.Offset)
	}
	return spec.Pos{}
}
