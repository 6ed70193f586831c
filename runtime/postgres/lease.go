package postgres

import (
	"strconv"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// lockDue locks the due messages, up to a limit.
//
// If the planner expects fewer due rows than the limit, it uses a bitmap scan, which reads every dead row of the lane
// again at each fetch. A limit that it cannot see makes it walk the index, which skips those.
const lockDue = `SELECT seq, due_at, LENGTH(body) AS size FROM qgen_messages WHERE ` + queue.IsDue + `
	ORDER BY due_at, seq LIMIT (SELECT ?::bigint) FOR UPDATE SKIP LOCKED`

// leaseDue leases the first message of lockDue, and as many others as fit in [driver.MaxBulkBytes].
//
// With IN in place of ANY, the planner may run the subquery more than once, and lease too many.
var leaseDue = `UPDATE qgen_messages` + queue.SetLease + ` WHERE seq = ANY (ARRAY (
		SELECT seq FROM (
			SELECT seq, SUM(size) OVER so_far AS total, ROW_NUMBER() OVER so_far AS place FROM (` + lockDue + `) AS due
			WINDOW so_far AS (ORDER BY due_at, seq ROWS UNBOUNDED PRECEDING)
		) AS measured WHERE place = 1 OR total <= ` + strconv.Itoa(driver.MaxBulkBytes) + `
	)) RETURNING ` + queue.Columns
