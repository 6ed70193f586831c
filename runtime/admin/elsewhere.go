package admin

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// foreignID matches the ids that messages get on JetStream and on Cloudflare. Those of an SQL queue
// are in upper-case base32.
var foreignID = regexp.MustCompile(`^(\d{16,}-\d+|[0-9a-f]{32})$`)

// guessBrokers sets Elsewhere for the queues whose route is not recorded, as by the first release.
func (c *Client) guessBrokers(ctx context.Context, all statuses, recorded map[string]bool) error {
	lanes, err := sqlstore.Select(ctx, c.console, textPair,
		`SELECT queue, lane FROM qgen_dead_letters GROUP BY queue, lane ORDER BY MAX(failed_at)`)
	if err != nil {
		return err
	}
	lastLetterRelayed := map[string]bool{}
	for _, row := range lanes {
		lastLetterRelayed[row[0]] = strings.HasPrefix(row[1], sqlstore.Outbox)
	}
	for queue, relayed := range lastLetterRelayed {
		if relayed && !recorded[queue] {
			all.of(queue, queue) // it is not listed yet if its letters are all closed
		}
	}
	scopes, err := c.Scopes(ctx)
	if err != nil {
		return err
	}
	for _, s := range all {
		switch {
		case recorded[s.Queue] || s.As != "":
		case (s.Relayed || lastLetterRelayed[s.Queue]) && s.Ready+s.Delayed+s.InFlight == 0:
			s.Elsewhere = true
		default:
			s.Elsewhere, err = c.hasForeignIDs(ctx, s.Queue, scopes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasForeignIDs reports whether one of a queue's last claims was made for a message from another broker.
func (c *Client) hasForeignIDs(ctx context.Context, queue string, scopes []string) (bool, error) {
	for _, scope := range scopes {
		ids, err := sqlstore.Select(ctx, c.console, text, `SELECT message_id FROM qgen_processed_messages
			WHERE queue = ? AND scope = ? ORDER BY updated_at DESC LIMIT 20`, queue, scope)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(ids, foreignID.MatchString) {
			return true, nil
		}
	}
	return false, nil
}
