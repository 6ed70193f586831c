package driver

import "errors"

// The kinds of failure. An adapter marks an error with one of them, and the runtime then knows
// whether waiting will help. An error without a mark counts as an outage, until the same call has
// failed several times while other messages succeeded.
var (
	// ErrUnavailable marks an outage: the server is down, full, read-only or out of reach.
	// The runtime waits, and no message loses an attempt.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrRejected marks an error that a message of the call has caused, as by its size. The same
	// message will fail again, and others will not.
	ErrRejected = errors.New("the server does not accept the message")
	// ErrMisconfigured marks an error that lasts until a person changes a setting, such as a
	// missing queue, table or permission.
	ErrMisconfigured = errors.New("the configuration is wrong")
)

// Mark returns an error with the text of err, which matches both err and kind in [errors.Is].
// It returns err itself if either is nil.
func Mark(err, kind error) error {
	if err == nil || kind == nil {
		return err
	}
	return marked{err, kind}
}

type marked struct{ err, kind error }

func (m marked) Error() string        { return m.err.Error() }
func (m marked) Unwrap() error        { return m.err }
func (m marked) Is(target error) bool { return target == m.kind }
