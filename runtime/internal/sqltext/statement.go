package sqltext

import (
	"slices"
	"strings"
)

// A statement is a list of tokens without blanks.
type statement []string

// is reports whether there is a token at i that equals one of words, in any case.
func (t statement) is(i int, words ...string) bool {
	if i < 0 || i >= len(t) {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(t[i]) && strings.EqualFold(w, t[i]) })
}

// opensAtomicBody reports whether t has a BEGIN ATOMIC whose END is in a later statement.
func (t statement) opensAtomicBody() bool {
	for i := range t {
		if t.is(i, "BEGIN") && t.is(i+1, "ATOMIC") && !t.is(i+2, "END") {
			return true
		}
	}
	return false
}

// isLockingRead reports whether t is a SELECT … FOR UPDATE without a subquery.
func (t statement) isLockingRead() bool {
	for i, token := range t {
		// A list after IN or in an index hint reads nothing. Any other parenthesis may hold a query or call a function.
		if token == "(" && (!t.is(i-1, "IN", "INDEX") || t.is(i+1, "SELECT", "WITH", "TABLE")) {
			return false
		}
	}
	return t.is(0, "SELECT") && t.is(len(t)-2, "FOR") && t.is(len(t)-1, "UPDATE")
}

// staysInMySQLTransaction reports whether MySQL is known to run t without a commit. It is for a
// statement that does not read or write rows.
func (t statement) staysInMySQLTransaction() bool {
	switch {
	case t.is(0, "CREATE", "DROP"):
		return t.is(1, "TEMPORARY") && t.is(2, "TABLE")
	case t.is(0, "SET"):
		for i, token := range t {
			isAutocommit := strings.Contains(strings.ToLower(token), "autocommit")
			if isAutocommit || t.is(i, "PASSWORD", "STATEMENT", "ROLE", "RESOURCE") {
				return false
			}
		}
		return true
	}
	return t.is(0, "SAVEPOINT", "RELEASE", "ROLLBACK", "SHOW", "EXPLAIN", "USE", "DO")
}

// changesSession reports, from its first words, whether t may leave something behind in the session.
// It is for a statement that does not read or write rows. An unknown statement counts as a change.
func (t statement) changesSession(db database) bool {
	switch {
	case t.is(0, "SAVEPOINT", "RELEASE", "ROLLBACK", "END", "LOCK", "NOTIFY", "SHOW", "EXPLAIN"):
		return false
	case t.is(0, "ALTER", "DROP", "TRUNCATE", "COPY", "ANALYZE", "REINDEX", "REFRESH", "COMMENT", "GRANT", "REVOKE"):
		return false
	case t.is(0, "CREATE"):
		for i := range min(len(t), 7) {
			if t.is(i, "TEMP", "TEMPORARY", "pg_temp") {
				return true
			}
		}
		return false
	case t.is(0, "SET") && db == postgres: // In MySQL, LOCAL is another word for SESSION.
		return !t.is(1, "LOCAL", "CONSTRAINTS", "TRANSACTION")
	case t.is(0, "PRAGMA"):
		sets := slices.Contains(t, "=") || t.is(len(t)-2, "ON", "OFF", "TRUE", "FALSE", "0", "1")
		return sets && !t.is(1, "defer_foreign_keys") // A commit resets that one setting.
	}
	return true
}

// keepsStateAt reports whether the token at i takes a lock, sets a variable or makes a table for the session.
func (t statement) keepsStateAt(i int) bool {
	takesLock := t.is(i, "pg_advisory_lock", "pg_advisory_lock_shared",
		"pg_try_advisory_lock", "pg_try_advisory_lock_shared", "GET_LOCK")
	selectsInto := t.is(i, "INTO") && t.is(i+1, "@", "TEMP", "TEMPORARY") && !t.is(i-1, "INSERT")
	assignsVariable := t.is(i, "@") && t.is(i+2, ":") && t.is(i+3, "=")
	return takesLock || selectsInto || assignsVariable
}

// lastArgumentIsTrue reports whether the list of arguments that starts t ends in TRUE.
func (t statement) lastArgumentIsTrue() bool {
	depth := 0
	for i, token := range t {
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return t.is(i-1, "TRUE") && t.is(i-2, ",")
		}
	}
	return false
}
