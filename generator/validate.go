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

// validateFile returns the payload in a file, and whether a consumer would handle it.
func validateFile(q *spec.Queue, file string, findings *finding.List) (Payload, bool) {
	data, err := textfile.Read(file, 2*q.MaxMessageSize+2) // This leaves room for the largest body in UTF-16.
	if err != nil {
		findings.Errorf("unreadable", spec.Pos{}, "%v", err)
		return Payload{}, false
	}
	body := textfile.Decode(data)
	if len(body) != len(data) {
		findings.Warnf("byte-order-mark", spec.Pos{},
			"the file's byte order mark was passed over; a body on a queue must be UTF-8 without one")
	}

	message, identity, err := payload.Check(q, body, payload.PlaceholderID)
	problem, failed := errors.AsType[*wire.Error](err)
	if !failed {
		return Payload{File: file, Message: message, Key: identity.Key}, true
	}
	at := finding.PosOf(body, problem.Offset)
	if errors.Is(err, wire.ErrUnknownTag) && q.Consumer != nil && q.Consumer.IgnoreUnknownTags {
		findings.Warnf("ignored-payload", at, "%v; the consumer ignores such a message", err)
	} else {
		findings.Errorf("invalid-payload", at, "%v", err)
	}
	return Payload{}, false
}
