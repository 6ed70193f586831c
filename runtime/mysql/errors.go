package mysql

import (
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Error numbers.
const (
	errRecordChanged   = 1020 // under MariaDB's innodb_snapshot_isolation
	errDuplicateEntry  = 1062
	errLockWaitTimeout = 1205
	errDeadlock        = 1213
	errOptionPrevents  = 1290 // such as --read-only
	errXAState         = 1399 // the statement is not allowed in an XA transaction, or that has failed
	errXARolledBack    = 1402
	errXATimedOut      = 1613
	errXADeadlock      = 1614
)

// number returns the number of an error from the server, or 0.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

func isDuplicate(err error) bool { return number(err) == errDuplicateEntry }

func isTransient(err error) bool {
	n := number(err)
	return n == errDeadlock || n == errLockWaitTimeout || n == errRecordChanged
}

// isCommitRefused reports whether the server has answered the end of a handler's transaction with a rollback.
func isCommitRefused(err error) bool {
	n := number(err)
	return n == errXAState || n == errXARolledBack || n == errXATimedOut || n == errXADeadlock
}

func cause(err error) sqldb.Cause {
	switch {
	case errors.Is(err, mysql.ErrPktTooLarge):
		return sqldb.BadValue
	case errors.Is(err, mysql.ErrInvalidConn):
		return sqldb.ConnectionLost
	case number(err) == errOptionPrevents && mentionsReadOnly(err):
		return sqldb.ReadOnly
	}
	return causeByNumber[number(err)]
}

// mentionsReadOnly reports whether err names the option read-only, which servers spell in two ways.
func mentionsReadOnly(err error) bool {
	return strings.Contains(err.Error(), "read-only") || strings.Contains(err.Error(), "read_only")
}

var causeByNumber = map[uint16]sqldb.Cause{
	1040: sqldb.TooManyConnections, // max_connections
	1203: sqldb.TooManyConnections, // max_user_connections
	1226: sqldb.TooManyConnections, // a limit of the account

	1792: sqldb.ReadOnly, // the transaction is read-only
	1836: sqldb.ReadOnly, // the server is read-only

	1021: sqldb.Down, // the disk is full
	1037: sqldb.Down, // out of memory
	1041: sqldb.Down, // out of resources
	1047: sqldb.Down, // a node of a cluster is not ready
	1053: sqldb.Down, // shutting down
	1114: sqldb.Down, // the table is full

	1927: sqldb.ConnectionLost, // killed, on MariaDB
	4031: sqldb.ConnectionLost, // closed for being idle, on MySQL

	1153: sqldb.BadValue, // max_allowed_packet
	1264: sqldb.BadValue, // out of range
	1300: sqldb.BadValue, // not valid in the character set
	1366: sqldb.BadValue, // not valid in the column's character set
	1406: sqldb.BadValue, // too long
	1644: sqldb.BadValue, // raised by a trigger
	3819: sqldb.BadValue, // a check constraint, on MySQL
	4025: sqldb.BadValue, // a check constraint, on MariaDB

	1044: sqldb.BadSetup, // no access to the database
	1045: sqldb.BadSetup, // a wrong password
	1046: sqldb.BadSetup, // no database is selected
	1049: sqldb.BadSetup, // no such database
	1054: sqldb.BadSetup, // no such column
	1142: sqldb.BadSetup, // no access to the table
	1143: sqldb.BadSetup, // no access to the column
	1146: sqldb.BadSetup, // no such table
	1235: sqldb.BadSetup, // not supported
	1665: sqldb.BadSetup, // binlog_format is STATEMENT
}

func advice(err error) string {
	if number(err) == errXAState && strings.Contains(err.Error(), "ACTIVE") {
		return "a handler cannot run a statement that commits or rolls back, also in a procedure, " +
			handlertx.CommitAdvice
	}
	return ""
}
