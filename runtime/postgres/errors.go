package postgres

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A serverError is an error from the server, as pgx and other drivers return it.
type serverError interface {
	error
	SQLState() string
}

// sqlState returns the code of an error from the server, or else an empty string.
func sqlState(err error) string {
	if coded, ok := errors.AsType[serverError](err); ok {
		return coded.SQLState()
	}
	return ""
}

// isTransient reports whether err is a serialization failure, a deadlock, or a lock_timeout.
func isTransient(err error) bool {
	state := sqlState(err)
	return state == "40001" || state == "40P01" || state == "55P03"
}

// isCommitRefused reports whether the server has answered a COMMIT with a rollback. It does so for a
// transaction that had already failed, for a deferred constraint or trigger, and after a lost race.
func isCommitRefused(err error) bool {
	return sqlState(err) == "25P02" || isTransient(err) || cause(err) == sqldb.BadValue
}

func cause(err error) sqldb.Cause {
	state := sqlState(err)
	switch {
	case state == "53300", errors.Is(err, errNoSession), state == "08P01" && isPoolerFull(err):
		return sqldb.TooManyConnections
	case state == "25006":
		return sqldb.ReadOnly
	case state == "25P03": // idle_in_transaction_session_timeout
		return sqldb.ConnectionLost
	case state == "57014": // statement_timeout, or a cancelled context
		return sqldb.Unknown
	case len(state) == 5:
		return causeByClass[state[:2]]
	case errors.Is(err, pgconn.ErrConnClosed):
		return sqldb.ConnectionLost
	}
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return sqldb.Down
	}
	return sqldb.Unknown
}

// causeByClass maps the first two characters of an error's code to its cause.
var causeByClass = map[string]sqldb.Cause{
	"08": sqldb.ConnectionLost,
	"53": sqldb.Down, // insufficient resources
	"57": sqldb.Down, // operator intervention
	"58": sqldb.Down, // system error

	"22": sqldb.BadValue, // data exception
	"23": sqldb.BadValue, // integrity constraint violation
	"54": sqldb.BadValue, // program limit exceeded
	"P0": sqldb.BadValue, // raised by a trigger

	"0A": sqldb.BadSetup, // feature not supported
	"26": sqldb.BadSetup, // no such prepared statement
	"28": sqldb.BadSetup, // invalid authorization
	"3D": sqldb.BadSetup, // no such database
	"3F": sqldb.BadSetup, // no such schema
	"42": sqldb.BadSetup, // a missing table or privilege, or a prepared statement that exists
}

// isPoolerFull reports whether PgBouncer has no connection to give. It goes by the text, as PgBouncer
// has one code for all its errors.
func isPoolerFull(err error) bool {
	text := err.Error()
	return strings.Contains(text, "no more connections allowed") || strings.Contains(text, "query_wait_timeout") ||
		strings.Contains(text, "client connections exceeded")
}

func advice(err error) string {
	if state := sqlState(err); state == "42P05" || state == "26000" {
		return "a pooler such as PgBouncer does not keep prepared statements here, so add " +
			"default_query_exec_mode=exec to the DSN, or set max_prepared_statements in PgBouncer 1.21 or later"
	}
	return ""
}
