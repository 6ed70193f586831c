package order

import (
	"cmp"
	"context"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// keysPerRepair is how many keys one call of Repair checks.
const keysPerRepair = 2000

// Repair implements [driver.Inbox]. It takes no lock unless it finds a key that is not held.
func (in *inbox) Repair(ctx context.Context) error {
	if hasWork, err := in.repairs.hasWork(ctx, in); !hasWork || err != nil {
		return err
	}
	query := `SELECT k.id, CASE WHEN ` + in.isFree() + ` THEN 1 ELSE 0 END
		FROM qgen_order_keys k` + in.dialect.ByPrimaryKey + ` WHERE k.id > ? AND k.id < ? ORDER BY k.id LIMIT ?`
	var free []string
	var lastID string
	var checked int
	err := in.db.Read(ctx, func(r sqldb.Runner) error {
		free, checked = nil, 0
		var isFree bool
		args := r.WithFreshPlan(cmp.Or(in.repairedUpTo, in.lanes.prefix), in.lanes.end(), keysPerRepair)
		return r.Each(query, args, []any{&lastID, &isFree}, func() {
			checked++
			if isFree {
				free = append(free, lastID)
			}
		})
	})
	if err != nil {
		return err
	}

	in.repairedUpTo = lastID
	if checked < keysPerRepair {
		in.repairedUpTo = ""
	}
	return in.advanceKeys(ctx, in.lanes, free)
}

// advanceKeys advances the keys with the given ids, in a transaction of its own.
func (t *Tables) advanceKeys(ctx context.Context, l lanes, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	defer t.messages.Notify(l.home)
	return t.db.WriteAtomically(ctx, func(r sqldb.Runner) error {
		k, err := t.lockExistingKeys(r, l, ids)
		if err != nil {
			return err
		}
		return k.advanceAndAnnounce()
	})
}
