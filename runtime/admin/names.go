package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// Names are those that occur anywhere in a store, each list sorted.
type Names struct{ Queues, Scopes []string }

// Names returns the queues and scopes that the store knows, from its routes, messages, claims, limits,
// and open or closed dead letters.
func (c *Client) Names(ctx context.Context) (Names, error) {
	var names Names
	var err error
	names.Queues, err = c.distinct(ctx, "queue")
	if err != nil {
		return Names{}, err
	}
	names.Scopes, err = c.Scopes(ctx)
	if err != nil {
		return Names{}, err
	}
	routes, err := c.Routes(ctx)
	if err != nil {
		return Names{}, err
	}
	for _, r := range routes {
		names.Queues, names.Scopes = append(names.Queues, r.Queue), append(names.Scopes, r.Scope)
	}
	for _, table := range []string{"qgen_dead_letters", "qgen_slots", "qgen_turns", "qgen_messages"} {
		column, prefix := "scope", ""
		if table == "qgen_messages" { // which names a scope only in the lane of an outbox
			column, prefix = "lane", sqlstore.Outbox
		}
		rows, err := sqlstore.Select(ctx, c.console, textPair, `SELECT DISTINCT queue, `+column+` FROM `+table)
		if err != nil {
			return Names{}, err
		}
		for _, row := range rows {
			names.Queues = append(names.Queues, row[0])
			if scope, ok := strings.CutPrefix(row[1], prefix); ok {
				names.Scopes = append(names.Scopes, scope)
			}
		}
	}
	slices.Sort(names.Queues)
	slices.Sort(names.Scopes)
	return Names{Queues: slices.Compact(names.Queues), Scopes: slices.Compact(names.Scopes)}, nil
}

func textPair(p *[2]string) []any { return []any{&p[0], &p[1]} }
