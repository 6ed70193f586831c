package postgres

import (
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// The statements here must have a good plan whatever the statistics say, since a queue can grow a thousandfold before
// it is next analyzed.

// lockDue locks the due messages, up to a limit. Each size counts one byte more, so that none is zero.
//
// If the planner expects fewer due rows than the limit, it uses a bitmap scan, which reads every row of the lane at
// each fetch, dead or not. A limit that it cannot see makes it walk the index.
const lockDue = `SELECT {row id}, LENGTH(body) + 1 AS size FROM qgen_messages WHERE ` + queue.IsDueFrom + `
	ORDER BY due_at, seq LIMIT (SELECT ?::bigint) FOR UPDATE SKIP LOCKED`

// chooseFitting returns the first row of lockDue, and as many others as fit in [driver.MaxBulkBytes].
//
// Its own limit removes no row. It keeps the estimated cost low, as the server would compile the statement at each
// fetch if it expected to lease a tenth of a large backlog.
var chooseFitting = `SELECT {row id} FROM (
		SELECT {row id}, size, SUM(size) OVER (ROWS UNBOUNDED PRECEDING) AS total FROM (` + lockDue + `) AS due
	) AS measured WHERE total <= GREATEST(size, ` + strconv.Itoa(driver.MaxBulkBytes) + `)
	LIMIT ` + strconv.Itoa(driver.MaxBulkCount)

// These are the columns by which [leaseDue] can find a row again.
const (
	byPlace = "ctid" // is fastest, and a row's lock keeps it fixed; but rows of different partitions share it
	byKey   = "seq"
)

// leaseDue returns the leaser for the rows of chooseFitting, with the given column as their {row id}.
//
// With IN in place of ANY, the planner may run the subquery more than once, and lease too many.
func leaseDue(rowID string) queue.Leaser {
	statement := `UPDATE qgen_messages` + withTimeReadOnce(queue.SetLease) +
		` WHERE {row id} = ANY (ARRAY (` + chooseFitting + `)) RETURNING ` + queue.Columns
	return queue.UpdateReturning(strings.ReplaceAll(statement, "{row id}", rowID))
}

// withTimeReadOnce keeps the server from working out {now} again for each row.
func withTimeReadOnce(clause string) string {
	return strings.ReplaceAll(clause, "{now}", "(SELECT {now})")
}

// seqInArray is [queue.Dialect.SeqInArray]. The subquery hides the length of the array. For a thousand rows, the
// planner would scan a table of a hundred thousand.
const seqInArray = `seq = ANY ((SELECT ?::bigint[])::bigint[])`

// findFirstDue is [queue.Dialect.FindFirstDue]. The clock is read after the search, as its result is on the inner side
// of the join.
const findFirstDue = `SELECT COALESCE(due_at, {now}), COALESCE(seq, 0), {now},
		(EXTRACT(EPOCH FROM clock_timestamp() - statement_timestamp()) * 1000000)::bigint
	FROM (SELECT 1) AS one LEFT JOIN (
		SELECT due_at, seq FROM qgen_messages WHERE ` + queue.IsDueFrom + ` ORDER BY due_at, seq LIMIT 1
	) AS head ON true`
