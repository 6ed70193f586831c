package queue

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A PollQuery returns a query, which must fit into a UNION ALL, for the lanes that have a message due within the
// horizon. Each row holds {part}, a lane, and the milliseconds until its first message is due. The argument lanes
// gives the lowest due_at that counts in each, and {filter} in the query is a further condition for the messages.
//
// The query must not read the messages that are due beyond the horizon, of which there may be millions.
type PollQuery func(lanes map[string]int64, horizonMillis int64) (query string, args []any)

// firstDue returns an expression for the first due_at in the lane l.name, from l.lowest up to the horizon.
func firstDue(horizonMillis int64) string {
	return fmt.Sprintf(`(SELECT due_at FROM qgen_messages WHERE lane = l.name{filter}
		AND due_at >= l.lowest AND due_at <= {now} + %d ORDER BY due_at LIMIT 1)`, horizonMillis)
}

// PollJSON is the [PollQuery] for PostgreSQL. All lanes are in one argument, so planning takes no longer for many.
func PollJSON(lanes map[string]int64, horizonMillis int64) (query string, args []any) {
	list, _ := json.Marshal(lanes) // Strings and numbers always encode.
	return `SELECT {part}, l.name, head.due_at - {now}
		FROM (SELECT key AS name, value::bigint AS lowest FROM json_each_text(?::json)) AS l,
		LATERAL ` + firstDue(horizonMillis) + ` AS head`, []any{string(list)}
}

// PollValues is the [PollQuery] for SQLite. It fills the list up to a power of two, so that a connection which keeps
// its statements prepared has only a few of them.
func PollValues(lanes map[string]int64, horizonMillis int64) (query string, args []any) {
	rows := slices.Repeat([]string{"(?, 0)"}, 1<<bits.Len(uint(len(lanes)-1)))
	args = make([]any, len(rows))
	for i, lane := range slices.Sorted(maps.Keys(lanes)) {
		rows[i], args[i] = fmt.Sprintf("(?, %d)", lanes[lane]), lane
	}
	return `SELECT {part}, name, due - {now} FROM (SELECT l.name, ` + firstDue(horizonMillis) + ` AS due
		FROM (SELECT column1 AS name, column2 AS lowest FROM (VALUES ` + strings.Join(rows, ",") + `)) AS l)
		WHERE due IS NOT NULL`, args
}

// PollRanges is the [PollQuery] for MySQL, which would sort all messages of a lane in a subquery like that of the
// others. It may read each entry up to the horizon, and a lane that a fetch waits for seldom has many.
func PollRanges(lanes map[string]int64, horizonMillis int64) (query string, args []any) {
	lowest := slices.Min(slices.Collect(maps.Values(lanes)))
	return `SELECT {part}, lane, MIN(due_at) - {now} FROM qgen_messages FORCE INDEX (qgen_messages_due)
		WHERE lane IN ` + sqldb.Placeholders(len(lanes)) + `{filter} AND due_at >= ? AND due_at <= {now} + ?
		GROUP BY lane`, append(sqldb.Args(slices.Collect(maps.Keys(lanes))), lowest, horizonMillis)
}
