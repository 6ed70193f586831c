package sqlstore

import (
	"context"
)

// A Console runs other packages' statements on qgen's tables. They are written like the store's
// own: see [Dialect.expand]. It is not a part of Store, whose methods each adapter exports.
type Console struct{ store *Store }

func (s *Store) console() Console { return Console{s} }

// ConsoleOf returns the console of an adapter that embeds a Store.
func ConsoleOf(adapter any) (Console, bool) {
	s, ok := adapter.(interface{ console() Console })
	if !ok {
		return Console{}, false
	}
	return s.console(), true
}

// Version returns the version of the tables that the store can use. It is below the latest if
// migrations are switched off or not permitted.
func (c Console) Version() int { return c.store.version }

// Select returns the rows of a query, each scanned into the pointers that dest returns. After an
// error it returns none.
func Select[T any](ctx context.Context, c Console, dest func(*T) []any, query string, args ...any) (rows []T, err error) {
	err = c.store.read(ctx, func(r runner) error {
		var row T
		rows = nil
		return r.each(query, args, dest(&row), func() { rows = append(rows, row) })
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// A Statement is a write with its arguments.
type Statement struct {
	Query string
	Args  []any
}

// Commit runs statements in one transaction. None can depend on another's result, so this also
// works where transactions only collect.
func (c Console) Commit(ctx context.Context, statements ...Statement) error {
	return c.store.transact(ctx, c.store.ownTransaction(ordinary), func(r runner) error {
		for _, s := range statements {
			if err := r.exec(s.Query, s.Args...); err != nil {
				return err
			}
		}
		return nil
	})
}
