package runtime

import (
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// Permanent marks a handler's error as one that no retry will cure, and says that the effect did
// not happen. The message becomes a dead letter at once, or is dropped under on_permanent: drop.
func Permanent(err error) error { return protocol.Permanent(err) }

// RetryAfter marks a handler's error as one to retry after delay, in place of the back-off, and
// says that the effect did not happen. It spends an attempt like any failure. The delay is at most
// 24 hours.
func RetryAfter(delay time.Duration, err error) error { return protocol.RetryAfter(delay, err) }

// NotDone marks a handler's error as one after which the effect has certainly not happened. Under
// in_doubt: hold, that allows a retry; elsewhere it changes nothing.
func NotDone(err error) error { return protocol.NotDone(err) }
