package jetstream

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// Headers of a message that qgen publishes for the second time. Nats-Msg-Id cannot carry the id:
// the server would drop a redriven message as a duplicate.
const (
	headerID       = "Qgen-Id"
	headerAttempts = "Qgen-Attempts" // those spent already
	headerSent     = "Qgen-Sent"
)

// The headers of a message in which the server reports on a request, and the statuses that are told apart.
const (
	headerStatus      = "Status"
	headerDescription = "Description"

	statusHeartbeat    = "100"
	statusInvalid      = "400"
	statusNoMessages   = "404"
	statusExpired      = "408"
	statusNoResponders = "503"
)

// headerSize returns the bytes that h takes on the wire, or 0 if it is empty or cannot be sent.
func headerSize(h nats.Header) int { return (&nats.Msg{Header: h}).Size() }

func natsHeader(header map[string]string) nats.Header {
	h := nats.Header{}
	for name, value := range header {
		h.Set(name, value)
	}
	return h
}

// senderHeader returns the headers that are neither the server's nor qgen's.
func senderHeader(h nats.Header) (header map[string]string) {
	for name := range h {
		if lower := strings.ToLower(name); !strings.HasPrefix(lower, "nats-") && !strings.HasPrefix(lower, "qgen-") {
			if header == nil {
				header = map[string]string{}
			}
			header[lower] = h.Get(name)
		}
	}
	return header
}
