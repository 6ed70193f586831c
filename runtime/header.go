package runtime

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/reserved"
)

// The limits of the headers of one message.
const (
	maxHeaders          = 16
	maxHeaderValueBytes = 1024
	maxAllHeaderBytes   = 4096 // of all names and values together
)

// Header sends a short text beside the body, which a handler reads with [Delivery.Header].
//
// A name has 1 to 64 letters, digits, hyphens, underscores and dots, and its case does not matter. A value is
// UTF-8 of at most 1,024 bytes, without control characters and without a space at either end. A message can have
// 16 headers, of 4,096 bytes in all. Names that start with "qgen-" or "nats-" are reserved, as are traceparent,
// tracestate and baggage. A send that breaks these rules fails with [ErrInvalid].
//
// A broker without headers, such as Cloudflare Queues, refuses the send.
func Header(name, value string) SendOption {
	return func(o *sendOptions) { *o.headers = append(*o.headers, header{name, value}) }
}

type header struct{ name, value string }

// headerMap checks the headers of a send, and returns them by their names in lower case. Of two with the same
// name, the later counts. An error never holds a value, which may be a secret.
func headerMap(headers []header) (map[string]string, error) {
	if len(headers) == 0 {
		return nil, nil
	}
	byName := make(map[string]string, len(headers))
	for _, h := range headers {
		if problem := h.problem(); problem != "" {
			return nil, invalidHeaders("the header %.64q %s", h.name, problem)
		}
		byName[strings.ToLower(h.name)] = h.value
	}

	size := 0
	for name, value := range byName {
		size += len(name) + len(value)
	}
	switch {
	case len(byName) > maxHeaders:
		return nil, invalidHeaders("there are %d headers, and the limit is %d", len(byName), maxHeaders)
	case size > maxAllHeaderBytes:
		return nil, invalidHeaders("the headers have %d bytes, and the limit is %d", size, maxAllHeaderBytes)
	}
	return byName, nil
}

func invalidHeaders(format string, args ...any) error {
	return driver.Mark(fmt.Errorf(format, args...), ErrInvalid)
}

var headerName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// problem says which rule the header breaks, or returns an empty string.
func (h header) problem() string {
	switch {
	case !headerName.MatchString(h.name):
		return "needs a name of 1 to 64 ASCII letters, digits, hyphens, underscores and dots"
	case reserved.Header(strings.ToLower(h.name)):
		return "has a name that is reserved for qgen, a broker or a trace"
	case len(h.value) > maxHeaderValueBytes:
		return fmt.Sprintf("has a value of %d bytes, and the limit is %d", len(h.value), maxHeaderValueBytes)
	case !isText(h.value):
		return "has a value that is not UTF-8, or that holds a control character"
	case h.value != strings.Trim(h.value, " "):
		return "has a value that starts or ends with a space, which a broker may remove"
	}
	return ""
}

// addHeaders gives each message the user's headers, beside any that an observer has given it.
func addHeaders(msgs []driver.Outgoing, headers map[string]string) {
	if len(headers) == 0 {
		return
	}
	for i := range msgs {
		merged := make(map[string]string, len(msgs[i].Header)+len(headers)) // The observer's map may be shared.
		maps.Copy(merged, msgs[i].Header)
		maps.Copy(merged, headers)
		msgs[i].Header = merged
		msgs[i].NeedsHeader = true
	}
}
