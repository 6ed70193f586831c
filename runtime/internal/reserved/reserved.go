// Package reserved tells the headers of qgen, of brokers and of traces from those of users.
package reserved

import (
	"slices"
	"strings"
)

// Header reports whether a name in lower case is one that users can neither send nor read.
func Header(name string) bool {
	return strings.HasPrefix(name, "qgen-") || strings.HasPrefix(name, "nats-") ||
		slices.Contains([]string{"traceparent", "tracestate", "baggage"}, name)
}
