package queue

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// brokerHeader is the member of a message's header that names the broker to which it must be relayed.
// It comes first in the header's JSON, so that a relay can select its messages with LIKE.
//
// A lane for each broker would be simpler, but programs of the first release would not read it.
const brokerHeader = "qgen-broker"

// OrderKeyHeader is the member of a message's header that holds its order key, once package order has given the
// message its place.
const OrderKeyHeader = "qgen-order-key"

// WithoutStoreHeaders returns a copy of header without the members that only describe a message's present row.
// It returns nil if no member is left.
func WithoutStoreHeaders(header map[string]string) map[string]string {
	header = maps.Clone(header)
	delete(header, brokerHeader)
	delete(header, OrderKeyHeader)
	if len(header) == 0 {
		return nil
	}
	return header
}

// brokerTag returns the value of brokerHeader for a broker's id.
func brokerTag(broker string) string { return sqldb.Hash(broker)[:16] }

var validBrokerTag = regexp.MustCompile(`^[0-9a-f]{16}$`)

// BrokerTagOf returns what stands for the broker to which a message must be relayed, or "" if any will do. The
// operator's commands know no broker's id, so their messages have the tag in the header, from a recorded [Route].
func BrokerTagOf(route driver.Route, header map[string]string) string {
	if route.Relay && route.Broker != "" {
		return brokerTag(route.Broker)
	}
	if tag := header[brokerHeader]; tag != "" && validBrokerTag.MatchString(tag) {
		return tag
	}
	return ""
}

// brokerPrefix returns how the header of a message for the broker with the given tag starts.
func brokerPrefix(tag string) string { return `{"` + brokerHeader + `":"` + tag + `"` }

// isForBroker returns the condition for the messages that a broker's relay takes: those that name
// this broker, and those that name none.
func isForBroker(broker string) string {
	const namesNoBroker = `header IS NULL OR header NOT LIKE '{"` + brokerHeader + `":%'`
	return `(` + namesNoBroker + ` OR header LIKE '` + brokerPrefix(brokerTag(broker)) + `%')`
}

// EncodeHeader returns the value of the column header for a message that takes the given route.
// That is a string of JSON, or nil if there is nothing to store.
func EncodeHeader(route driver.Route, header map[string]string) any {
	tag := BrokerTagOf(route, header)
	if _, ok := header[brokerHeader]; ok {
		header = maps.Clone(header)
		delete(header, brokerHeader)
	}
	var text string
	if len(header) > 0 {
		encoded, _ := json.Marshal(header) // A map of strings can always be encoded.
		text = string(encoded)
	}

	switch {
	case tag != "" && text != "":
		return brokerPrefix(tag) + "," + strings.TrimPrefix(text, "{")
	case tag != "":
		return brokerPrefix(tag) + "}"
	case text != "":
		return text
	}
	return nil
}

// DecodeHeader returns the header that a message was sent with, or nil if it had none.
func DecodeHeader(text []byte) map[string]string {
	header, _ := decodeHeader(text)
	return header
}

// sentWith holds what [delayedHeader] says.
type sentWith struct {
	delay     bool
	cancelKey string
}

func decodeHeader(text []byte) (header map[string]string, sent sentWith) {
	if len(text) == 0 {
		return nil, sent
	}
	_ = json.Unmarshal(text, &header) // A broken header loses a trace, and must not hold up the message.
	sent.cancelKey, sent.delay = header[delayedHeader]
	delete(header, brokerHeader)
	delete(header, delayedHeader)
	if len(header) == 0 {
		return nil, sent
	}
	return header, sent
}
