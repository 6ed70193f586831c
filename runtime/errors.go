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

// Snooze returns an error with which a handler asks for its message again after d, and says that the
// effect did not happen. It spends no attempt, so a message can be snoozed any number of times. The
// delay is at least 100 milliseconds and at most 24 hours.
func Snooze(d time.Duration) error { return protocol.Snooze(d) }

// Throttle marks a handler's error as one after which the whole queue must pause for d, in every
// replica, as for an HTTP status 429. It says that the effect did not happen, and spends no attempt.
// The pause is at least 100 milliseconds and at most 24 hours.
func Throttle(d time.Duration, err error) error { return protocol.Throttle(d, err) }
