package postgres

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// sqlState returns the code of an error from the server, or nothing.
func sqlState(err error) string {
	if coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		return coded.SQLState()
	}
	return ""
}

// transient reports a serialization failure, a deadlock, or a lock_timeout.
func transient(err error) bool {
	state := sqlState(err)
	return state == "40001" || state == "40P01" || state == "55P03"
}

// refused reports whether the server has answered a COMMIT with a rollback: for a transaction that
// had failed, a deferred constraint or trigger, or a lost race.
func refused(err error) bool {
	return sqlState(err) == "25P02" || transient(err) || cause(err) == sqlstore.BadValue
}

func cause(err error) sqlstore.Cause {
	state := sqlState(err)
	switch {
	case state == "53300", errors.Is(err, errNoSession), state == "08P01" && isPoolerFull(err):
		return sqlstore.TooManyConnections
	case state == "25006":
		return sqlstore.ReadOnly
	case state == "25P03": // idle_in_transaction_session_timeout
		return sqlstore.ConnectionLost
	case state == "57014": // statement_timeout, or a cancelled context
		return sqlstore.Unknown
	case len(state) == 5:
		return causeByClass[state[:2]]
	case errors.Is(err, pgconn.ErrConnClosed):
		return sqlstore.ConnectionLost
	}
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return sqlstore.Down
	}
	return sqlstore.Unknown
}

// causeByClass goes by the first two characters of an error's code.
var causeByClass = map[string]sqlstore.Cause{
	"08": sqlstore.ConnectionLost,
	"53": sqlstore.Down, // insufficient resources
	"57": sqlstore.Down, // operator intervention
	"58": sqlstore.Down, // system error

	"22": sqlstore.BadValue, // data exception
	"23": sqlstore.BadValue, // integrity constraint violation
	"54": sqlstore.BadValue, // program limit exceeded
	"P0": sqlstore.BadValue, // raised by a trigger

	"0A": sqlstore.BadSetup, // feature not supported
	"26": sqlstore.BadSetup, // no such prepared statement
	"28": sqlstore.BadSetup, // invalid authorization
	"3D": sqlstore.BadSetup, // no such database
	"3F": sqlstore.BadSetup, // no such schema
	"42": sqlstore.BadSetup, // a missing table or privilege, or a prepared statement that exists
}

// isPoolerFull goes by the text, as PgBouncer has one code for all its errors.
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
