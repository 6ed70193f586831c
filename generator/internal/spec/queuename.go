package spec

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/qgen-go/qgen/internal/dlq"
)

// The names of queues follow Cloudflare's rule, which is the strictest of all brokers.
var queueNameSyntax = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

const (
	// MaxBrokerQueueName is the length of the longest name that a queue can have on a broker.
	MaxBrokerQueueName = 63
	// maxQueueName leaves room for the default name of the queue's dead letter queue.
	maxQueueName = MaxBrokerQueueName - len(dlq.Suffix)
	// MaxDerivedQueueName is the length of the longest result of [DeriveQueueName]. It leaves room
	// for a number that tells two such names apart.
	MaxDerivedQueueName = maxQueueName - 4
)

// IsValidQueueName reports whether every broker takes name for a queue or a dead letter queue.
func IsValidQueueName(name string) bool {
	return len(name) <= MaxBrokerQueueName && queueNameSyntax.MatchString(name)
}

// checkName checks the name of a queue or a topic. The noun says which it is.
func (l *loader) checkName(at Pos, noun, name string, maxLength int) {
	if len(name) > maxLength || !IsValidQueueName(name) {
		l.errorf(at, "%s cannot be the name of a %s; use up to %d lower-case letters, digits and dashes, "+
			"as in order-events", quote(name), noun, maxLength)
	}
}

var notInQueueName = regexp.MustCompile(`[^a-z0-9]+`)

// DeriveQueueName makes a valid name of any text. It returns fallback if nothing of the text is left.
func DeriveQueueName(text, fallback string) string {
	name := notInQueueName.ReplaceAllString(strings.ToLower(text), "-")
	name = strings.Trim(name, "-")
	if len(name) > MaxDerivedQueueName {
		name = strings.TrimRight(name[:MaxDerivedQueueName], "-")
	}
	return cmp.Or(name, fallback)
}
