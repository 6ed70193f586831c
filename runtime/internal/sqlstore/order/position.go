package order

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A position is a message's place in the order.
type position struct {
	orderKey string
	// stream is a random name for the counter that gave the number, so that the numbers from two senders'
	// stores are not confused. It is empty if the message has no number.
	stream string
	number int64 // from 1, or 0 if the message has none
}

// String returns the value of [driver.OrderHeader]. It is in messages in flight, so it must never change.
func (p position) String() string { return fmt.Sprintf("%s %d %s", p.stream, p.number, p.orderKey) }

// A number has at most 15 digits, so that it can be added to [queue.Never].
var orderHeader = regexp.MustCompile(`^([!-~]{1,64}) ([1-9][0-9]{0,14}) ([!-~]{1,200})$`)

// positionOf returns the position in a message's header. Without a valid one, it has only the order key of the
// body, which may be empty.
func positionOf(m *driver.Message, keyOf func(body []byte) string) position {
	parts := orderHeader.FindStringSubmatch(m.Header[driver.OrderHeader])
	if parts == nil {
		return position{orderKey: keyOf(m.Body)}
	}
	number, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern has checked it.
	return position{stream: parts[1], number: number, orderKey: parts[3]}
}

// withHeader returns a copy of header with one more entry. Messages may share a header, so it is never changed.
func withHeader(header map[string]string, name, value string) map[string]string {
	changed := make(map[string]string, len(header)+1)
	maps.Copy(changed, header)
	changed[name] = value
	return changed
}
