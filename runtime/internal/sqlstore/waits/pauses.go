package waits

import (
	"cmp"
	"context"
	"slices"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// updatePauses records the queue's latest pauses. It returns all that are known, and whether one is in force.
func (g *Guard) updatePauses(ctx context.Context) (all []span, isPaused bool, err error) {
	const query = `SELECT started_at, ended_at FROM qgen_waits WHERE queue = ? AND scope = ? AND cause = '` +
		causePause + `'`
	all, err = sqldb.Select(ctx, g.table.db, func(s *span) []any { return []any{&s.start, &s.end} }, query,
		g.queue, g.scope)
	if err != nil {
		return nil, false, err
	}
	found, err := g.table.pauses.Pauses(ctx, g.scope)
	if err != nil {
		return nil, false, err
	}

	var latest []span
	for _, p := range found.Records {
		switch {
		case p.Queue != g.queue || p.Since.IsZero():
		case p.InForce(found.Now):
			isPaused = true
			latest = append(latest, span{start: p.Since.UnixMilli(), end: found.Now.UnixMilli()})
		default:
			latest = append(latest, span{start: p.Since.UnixMilli(), end: p.Until.UnixMilli()})
		}
	}

	recorded := all
	all = slices.Concat(recorded, latest)
	arrivedBy := g.arrivedBy(all)
	for _, s := range latest {
		covers := func(r span) bool { return r.start == s.start && r.end >= s.end }
		if s.end < arrivedBy || slices.ContainsFunc(recorded, covers) {
			continue
		}
		if err := g.recordPause(ctx, s); err != nil {
			return nil, false, err
		}
	}
	return all, isPaused, nil
}

func (g *Guard) recordPause(ctx context.Context, s span) error {
	query := g.table.insert(`(?, ?, '`+causePause+`', ?, ?, ?)`) +
		` ended_at = CASE WHEN qgen_waits.ended_at > ? THEN qgen_waits.ended_at ELSE ? END`
	return g.table.exec(ctx, sqldb.Normal, query, g.queue, g.scope, s.start, s.start, s.end, s.end, s.end)
}

// countBack returns the time that lies length before from, if no time in a pause counts. The pauses may overlap.
func countBack(from, length int64, pauses []span) int64 {
	latestFirst := func(a, b span) int { return cmp.Compare(b.end, a.end) }
	for _, p := range slices.SortedFunc(slices.Values(pauses), latestFirst) {
		running := max(from-p.end, 0)
		if running >= length {
			break
		}
		length -= running
		from = min(from, p.start)
	}
	return from - length
}
