package mysql

import (
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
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

// number returns that of an error from the server, or 0.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

func transient(err error) bool {
	n := number(err)
	return n == errDeadlock || n == errLockWaitTimeout || n == errRecordChanged
}

// refused reports whether the server has answered the end of a handler's transaction with a rollback.
func refused(err error) bool {
	n := number(err)
	return n == errXAState || n == errXARolledBack || n == errXATimedOut || n == errXADeadlock
}

func cause(err error) sqlstore.Cause {
	switch {
	case errors.Is(err, mysql.ErrPktTooLarge):
		return sqlstore.BadValue
	case errors.Is(err, mysql.ErrInvalidConn):
		return sqlstore.ConnectionLost
	case number(err) == errOptionPrevents && strings.Contains(strings.ReplaceAll(err.Error(), "_", "-"), "read-only"):
		return sqlstore.ReadOnly
	}
	return causeByNumber[number(err)]
}

var causeByNumber = map[uint16]sqlstore.Cause{
	1040: sqlstore.TooManyConnections, // max_connections
	1203: sqlstore.TooManyConnections, // max_user_connections
	1226: sqlstore.TooManyConnections, // a limit of the account

	1792: sqlstore.ReadOnly, // the transaction is
	1836: sqlstore.ReadOnly, // the server is

	1021: sqlstore.Down, // the disk is full
	1037: sqlstore.Down, // out of memory
	1041: sqlstore.Down, // out of resources
	1047: sqlstore.Down, // a node of a cluster is not ready
	1053: sqlstore.Down, // shutting down
	1114: sqlstore.Down, // the table is full

	1927: sqlstore.ConnectionLost, // killed, on MariaDB
	4031: sqlstore.ConnectionLost, // for being idle, on MySQL

	1153: sqlstore.BadValue, // max_allowed_packet
	1264: sqlstore.BadValue, // out of range
	1300: sqlstore.BadValue, // not valid in the character set
	1366: sqlstore.BadValue, // the same, for a column
	1406: sqlstore.BadValue, // too long
	1644: sqlstore.BadValue, // raised by a trigger
	3819: sqlstore.BadValue, // a check constraint, on MySQL
	4025: sqlstore.BadValue, // a check constraint, on MariaDB

	1044: sqlstore.BadSetup, // no access to the database
	1045: sqlstore.BadSetup, // a wrong password
	1046: sqlstore.BadSetup, // no database is selected
	1049: sqlstore.BadSetup, // no such database
	1054: sqlstore.BadSetup, // no such column
	1142: sqlstore.BadSetup, // no access to the table
	1143: sqlstore.BadSetup, // no access to the column
	1146: sqlstore.BadSetup, // no such table
	1235: sqlstore.BadSetup, // not supported
	1665: sqlstore.BadSetup, // binlog_format is STATEMENT
}

func advice(err error) string {
	if number(err) == errXAState && strings.Contains(err.Error(), "ACTIVE") {
		return "a handler cannot run a statement that commits or rolls back, also in a procedure, " +
			sqlstore.ControlAdvice
	}
	return ""
}
