package pauses

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/inboxes"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// PausesAndOutbox is [Table.Pauses], and also reports whether a message is due in the scope's outbox. It saves a
// Worker one call for each batch.
func (t *Table) PausesAndOutbox(ctx context.Context, scope string) (_ driver.Pauses, outboxIsDue bool, _ error) {
	if t.unsupported != nil {
		return driver.Pauses{}, false, t.unsupported
	}
	// The outbox is read as if it were the inbox of a queue without a name.
	const dueOutbox = ` UNION ALL SELECT {now}, '', '', '` + inboxRow + `', ` + inboxes.NextDue + `,
		NULL, NULL, '', '', '' FROM (SELECT ? AS lane) i`
	found, err := t.read(ctx, "p.scope = ?"+dueInboxes+dueOutbox, scope, scope, queue.OutboxPrefix+scope)
	due, hasMessages := found.InboxDue[""]
	delete(found.InboxDue, "")
	return found, hasMessages && !due.After(found.Now), err
}
