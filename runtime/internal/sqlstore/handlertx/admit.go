package handlertx

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// CommitAdvice ends the error for a statement that would end a handler's transaction.
const CommitAdvice = "which would separate its writes from the claim; return nil to commit, or an error to roll back"

// ErrNeedsProtection is the error of a handler's statements under the policy [Stop].
var ErrNeedsProtection = errors.New("qgen: this statement could commit; " +
	"the handler will run again in a transaction in which the server refuses that")

// errNeedsOwnTx stops a handler in a group. The handler then runs again in a transaction of its own.
var errNeedsOwnTx = errors.New("qgen: this statement cannot share a transaction with other handlers; " +
	"the handler will run again in its own")

// admit returns an error for SQL that must not reach the connection. It is there to catch a mistake,
// such as a pasted script with its own COMMIT. A handler is trusted code.
func (g *guard) admit(query string) error {
	summary := g.dialect.Syntax.Summarize(query)
	if word := cmp.Or(summary.Control, summary.MayCommit); word != "" && g.commitPolicy == Refuse {
		return fmt.Errorf("qgen: a handler cannot run %s, %s", word, CommitAdvice)
	}

	if !g.canShareTx(summary) {
		g.cannotShare.Store(true)
	}
	// Once a handler has been stopped, all its later statements fail too.
	if g.inGroup && g.cannotShare.Load() {
		return errNeedsOwnTx
	}
	if g.commitPolicy == Stop && (g.needsProtection.Load() || summary.MayCommit != "") {
		g.needsProtection.Store(true)
		return ErrNeedsProtection
	}

	if summary.ChangesSession {
		g.changedSession.Store(true)
	}
	return nil
}

// canShareTx reports whether a statement may run in a group. Anything but reads and writes of rows
// could affect the group's other handlers.
func (g *guard) canShareTx(summary sqltext.Summary) bool {
	if summary.NotOnlyRows || summary.ChangesSession {
		return false
	}
	return g.dialect.NeedsOwnTx == nil || !g.dialect.NeedsOwnTx(summary)
}
