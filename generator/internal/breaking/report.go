package breaking

import (
	"fmt"
	"net/url"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A rule is a kind of breaking change. docs/contracts.md lists them all.
type rule struct {
	id          string // stable, as users accept findings by it
	consequence string // what goes wrong, to follow "so"
	advice      string // what the user can do about it
}

// withAdvice returns the rule with advice that fits a particular change better.
func (r rule) withAdvice(advice string) rule {
	r.advice = advice
	return r
}

var (
	oldMessagesRefused = rule{
		id:          "old-messages-refused",
		consequence: "the new consumer would not handle messages in flight or from old producers",
		advice:      "change every producer first, let the queue and its dead letters drain, and then accept this",
	}
	newMessagesRefused = rule{
		id:          "new-messages-refused",
		consequence: "old consumers would not handle new messages",
		advice:      "deploy every consumer first, and accept this",
	}
	keyChanged = rule{
		id:          "key-changed",
		consequence: "stored claims stop protecting it, and a duplicate repeats its effect",
		advice:      "keep the key, or accept this once no duplicate of an old message can arrive",
	}
	keyShared = rule{
		id:          "key-shared",
		consequence: "one operation can be acked as a duplicate of the other",
		advice:      "give each a key_format of its own, or accept this if they are one operation",
	}
	keyExpiresSooner = rule{
		id:          "key-expires-sooner",
		consequence: "a late duplicate repeats its effect",
		advice:      "accept this if no duplicate arrives that late",
	}
	goSourceChanged = rule{
		id:          "go-source-changed",
		consequence: "code that uses it stops compiling",
		advice:      "keep the name with go_name where that helps, or update that code and accept this",
	}
	mustMatchChanged = rule{
		id:          "must-match-changed",
		consequence: "a duplicate can become a dead letter with the reason conflict",
		advice: "keep the type, or accept this if no duplicate can arrive " +
			"or producers send only the canonical form",
	}
)

// These rules are only warnings. Each of their findings words its own consequence and advice.
const (
	mustMatchManyFields = "must-match-many-fields"
	changeBrokerFirst   = "change-broker-first"
)

// A reporter records at most one finding for each rule and subject. The subject is what has changed,
// such as a queue or a field, and the two together are the ID by which a user accepts the finding.
type reporter struct {
	findings *finding.List
	reported map[string]bool // by ID
}

// errorf reports a breaking change. The text says what has changed, and the rule adds the rest.
func (r *reporter) errorf(broken rule, subject string, at spec.Pos, format string, args ...any) {
	text := fmt.Sprintf("%s, so %s; %s", fmt.Sprintf(format, args...), broken.consequence, broken.advice)
	r.add(finding.Error, broken.id, subject, at, text)
}

// warnf reports a change that breaks nothing if the reader does what the text says.
func (r *reporter) warnf(ruleID, subject string, at spec.Pos, format string, args ...any) {
	r.add(finding.Warning, ruleID, subject, at, fmt.Sprintf(format, args...))
}

func (r *reporter) add(severity finding.Severity, ruleID, subject string, at spec.Pos, text string) {
	// The subject is escaped, so that the ID is one word in a flag or a comment.
	id := ruleID + ":" + (&url.URL{Path: subject}).EscapedPath()
	if r.reported[id] {
		return
	}
	r.reported[id] = true
	r.findings.Add(severity, ruleID, at, "%s [%s]", text, id)
	r.findings.SetLastID(id)
}
