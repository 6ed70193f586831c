// Vectors decodes bodies with generated code. It reads a JSON array of questions from standard
// input, and writes an array with the answer to each.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/qgen-go/qgen/runtime/wire"
)

type question struct {
	Queue     string
	Body      []byte
	MessageID string
	Stored    string // if set, the fingerprint of a claim on the same key
}

type answer struct {
	Message     string `json:"message,omitzero"`
	Key         string `json:"key,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
	Refused     string `json:"refused,omitzero"`
	Path        string `json:"path,omitzero"`
	Conflict    bool   `json:"conflict,omitzero"`
	Sent        string `json:"sent,omitzero"` // the body that a producer makes of the decoded message
}

type decoder func(*wire.Queue, wire.Body, question) (answer, error)

var queues = map[string]struct {
	queue *wire.Queue
	byTag map[string]decoder
}{
	"text":      {queueText, map[string]decoder{"": decoderOf(messageText)}},
	"scalars":   {queueScalars, map[string]decoder{"": decoderOf(messageScalars)}},
	"matched":   {queueMatched, map[string]decoder{"": decoderOf(messageMatched)}},
	"payments":  {queuePayments, map[string]decoder{"": decoderOf(messageCharge)}},
	"ruled":     {queueRuled, map[string]decoder{"": decoderOf(messageRuled)}},
	"formatted": {queueFormatted, map[string]decoder{"": decoderOf(messageFormatted)}},
	"hashlike":  {queueHashlike, map[string]decoder{"": decoderOf(messageHashlike)}},
	"pings":     {queuePings, map[string]decoder{"": decoderOf(messagePing)}},
	"events": {queueEvents, map[string]decoder{
		"orders/create": decoderOf(messageCreated),
		"orders/paid":   decoderOf(messageChanged),
		"état 2":        decoderOf(messageChanged),
	}},
}

func decoderOf[T any](m *wire.Message[T]) decoder {
	return func(queue *wire.Queue, body wire.Body, q question) (answer, error) {
		msg, identity, err := m.Decode(body, q.MessageID)
		if err != nil {
			return answer{}, err
		}
		sent, err := m.Encode(queue, msg)
		return answer{
			Message: m.Name, Key: identity.Key, Fingerprint: identity.Fingerprint, Sent: string(sent),
			Conflict: q.Stored != "" && conflicts(m, queue, q.Body, identity.Fingerprint, q.Stored),
		}, err
	}
}

func decode(q question) (answer, error) {
	target := queues[q.Queue]
	body, err := target.queue.Parse(q.Body)
	if err != nil {
		return answer{}, err
	}
	decode, known := target.byTag[body.Tag]
	if !known {
		return answer{}, body.UnknownTag()
	}
	return decode(target.queue, body, q)
}

func refusal(err error) answer {
	problem, ok := errors.AsType[*wire.Error](err)
	switch {
	case !ok:
		return answer{Refused: err.Error()}
	case errors.Is(err, wire.ErrUnknownTag):
		return answer{Refused: "unknown_tag", Path: problem.Path}
	case errors.Is(err, wire.ErrUnknownValue):
		return answer{Refused: "unknown_value", Path: problem.Path}
	}
	return answer{Refused: "invalid", Path: problem.Path}
}

func main() {
	var questions []question
	if err := json.NewDecoder(os.Stdin).Decode(&questions); err != nil {
		log.Fatal(err)
	}
	var answers []answer
	for _, q := range questions {
		a, err := decode(q)
		if err != nil {
			a = refusal(err)
		}
		answers = append(answers, a)
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
