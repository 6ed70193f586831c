package runtime

import (
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// A DeadLetter is a message that the runtime gave up on, as it is kept in the store.
type DeadLetter = driver.DeadLetter

// A DeadLetterGroup stands for dead letters that have one cause. [Config.OnDeadLetterGroup] is given it.
type DeadLetterGroup = driver.DeadLetterGroup

// The reasons for a dead letter. Logs and qgenctl show the text in quotes.
const (
	// ReasonInvalid ("invalid") is for a body that is not JSON, breaks the schema, or has an empty key.
	ReasonInvalid driver.Reason = protocol.ReasonInvalid
	// ReasonConflict ("conflict") is for a message whose key was claimed with other must_match values.
	ReasonConflict driver.Reason = protocol.ReasonConflict
	// ReasonInDoubt ("in_doubt") is for a message whose effect may have happened, under in_doubt: hold.
	ReasonInDoubt driver.Reason = protocol.ReasonInDoubt
	// ReasonExhausted ("exhausted") is for a message that has no attempt left.
	ReasonExhausted driver.Reason = protocol.ReasonExhausted
	// ReasonPermanent ("permanent") is for a message whose handler has returned a [Permanent] error.
	ReasonPermanent driver.Reason = protocol.ReasonPermanent
	// ReasonUndeliverable ("undeliverable") is for a message in the outbox that its broker will never accept.
	ReasonUndeliverable driver.Reason = protocol.ReasonUndeliverable
)
