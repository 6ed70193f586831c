package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Permanent marks a handler's error as one that no retry will cure, and says that the effect did
// not happen. The message becomes a dead letter at once, or is dropped under on_permanent: drop.
func Permanent(err error) error { return permanent{wrap(err, "permanent failure")} }

// RetryAfter marks a handler's error as one to retry after delay, in place of the back-off, and
// says that the effect did not happen. It spends an attempt like any failure. The delay is at most
// 24 hours.
func RetryAfter(delay time.Duration, err error) error {
	return retryAfter{wrap(err, "retry requested"), min(max(delay, 0), driver.MaxDelay)}
}

// NotDone marks a handler's error as one after which the effect has certainly not happened. Under
// in_doubt: hold, that allows a retry; elsewhere it changes nothing.
func NotDone(err error) error { return wrap(err, "not done") }

type notDone struct{ error }

func (e notDone) Unwrap() error { return e.error }

// wrap never returns success: a handler that passes a nil error still meant to fail.
func wrap(err error, fallback string) notDone { return notDone{cmp.Or(err, errors.New(fallback))} }

type permanent struct{ notDone }

func (e permanent) Unwrap() error { return e.notDone }

type retryAfter struct {
	notDone
	delay time.Duration
}

func (e retryAfter) Unwrap() error { return e.notDone }

// An interruption is a failure that an outage has caused, and not the handler.
type interruption struct{ error }

func (e interruption) Unwrap() error { return e.error }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// errorText returns the text of err in a form that every store and broker accepts.
func errorText(err error) string {
	const limit = 4000
	text := fmt.Sprint(err) // survives an Error method that panics
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// asciiText returns text with Go's escapes for all that is not printable ASCII, for a store or a
// broker that has rejected it as it was.
func asciiText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if ' ' <= r && r <= '~' || r == '\n' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// asciiName is asciiText for a key or a message id, which may have 200 bytes.
func asciiName(name string) string { return fmt.Sprintf("%.200s", asciiText(name)) }
