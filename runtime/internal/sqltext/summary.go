package sqltext

import (
	"cmp"
	"slices"
	"strings"
)

// A Summary says what the statements of a query may do to the transaction and the session that run
// them. It cannot see into a function or a trigger.
type Summary struct {
	// Control is the first word of a statement that would end the transaction or start another.
	Control string
	// NotOnlyRows says that a statement does more than read and write rows.
	NotOnlyRows bool
	// MayCommit is, on MySQL, the first word of a statement that is not known to stay inside its
	// transaction. There a procedure can commit, and so do most statements about tables.
	MayCommit string
	// SnapshotRead says that a statement reads rows without locking all of them.
	SnapshotRead bool
	// ChangesSession says that a statement may leave something behind after the transaction, such as
	// a setting, a temporary table or a lock.
	ChangesSession bool
}

// Summarize returns the summary of query, which may hold several statements.
func (s Syntax) Summarize(query string) Summary {
	r := reader{syntax: s}
	tokens := make([]string, 0, 64) // of the present statement, without blanks
	for kind, token := range s.Tokens(query) {
		switch {
		case token == ";":
			r.add(tokens)
			tokens = tokens[:0]
		case kind != Blank:
			tokens = append(tokens, token)
		}
	}
	r.add(tokens)
	return r.summary
}

type reader struct {
	syntax  Syntax
	summary Summary
	inBody  bool // of a trigger or a function, so that the next END is not a commit
}

func (r *reader) add(tokens statement) {
	if len(tokens) == 0 {
		return
	}
	s := &r.summary
	switch {
	case tokens.is(0, "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE"):
	case tokens.is(0, "SELECT", "WITH", "VALUES", "TABLE", "("):
		s.SnapshotRead = s.SnapshotRead || !tokens.isLockingRead()
	default:
		s.NotOnlyRows = true
		s.ChangesSession = s.ChangesSession || tokens.changesSession(r.syntax)
		control := r.control(tokens)
		s.Control = cmp.Or(s.Control, control)
		if r.syntax.HashComments && (control != "" || !tokens.staysInMySQLTransaction()) {
			s.MayCommit = cmp.Or(s.MayCommit, strings.ToUpper(tokens[0]))
		}
	}
	for i := range tokens {
		if tokens.is(i, "set_config") {
			s.NotOnlyRows = true
			s.ChangesSession = s.ChangesSession || !tokens[i+1:].lastArgumentIsTrue()
		}
		if tokens.keepsStateAt(i) {
			s.ChangesSession = true
		}
	}
}

// control returns the first word of a statement that controls the transaction, or else nothing.
func (r *reader) control(t statement) string {
	ends := false
	switch {
	case t.is(0, "COMMIT", "BEGIN", "START", "ABORT", "PREPARE"):
		ends = true
	case t.is(0, "ROLLBACK"):
		ends = !t.is(1, "TO") && !t.is(2, "TO")
	case t.is(0, "END"):
		ends, r.inBody = !r.inBody, false
	case r.syntax.DollarQuotes && t.is(0, "CREATE"):
		for i := range t {
			r.inBody = r.inBody || t.is(i, "BEGIN") && t.is(i+1, "ATOMIC") && !t.is(i+2, "END")
		}
	case t.is(0, "CREATE"):
		r.inBody = t.is(1, "TRIGGER") || t.is(1, "TEMP", "TEMPORARY") && t.is(2, "TRIGGER")
	}
	if ends {
		return strings.ToUpper(t[0])
	}
	return ""
}

// A statement is a list of tokens without blanks.
type statement []string

// is reports whether there is a token at i that equals one of words, in any case.
func (t statement) is(i int, words ...string) bool {
	if i < 0 || i >= len(t) {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(t[i]) && strings.EqualFold(w, t[i]) })
}

// isLockingRead reports whether t is a SELECT … FOR UPDATE without a subquery.
func (t statement) isLockingRead() bool {
	return t.is(0, "SELECT") && t.is(len(t)-2, "FOR") && t.is(len(t)-1, "UPDATE") && !slices.Contains(t, "(")
}

// staysInMySQLTransaction judges a statement that does not read or write rows.
func (t statement) staysInMySQLTransaction() bool {
	switch {
	case t.is(0, "CREATE", "DROP"):
		return t.is(1, "TEMPORARY") && t.is(2, "TABLE")
	case t.is(0, "SET"):
		for i, token := range t {
			if t.is(i, "PASSWORD", "STATEMENT", "ROLE", "RESOURCE") || strings.Contains(strings.ToLower(token), "autocommit") {
				return false
			}
		}
		return true
	}
	return t.is(0, "SAVEPOINT", "RELEASE", "ROLLBACK", "SHOW", "EXPLAIN", "USE", "DO")
}

// changesSession judges a statement that does not read or write rows by its first words. One that
// it does not know counts as a change.
func (t statement) changesSession(syntax Syntax) bool {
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
	case t.is(0, "SET") && syntax.DollarQuotes: // In MySQL, LOCAL is another word for SESSION.
		return !t.is(1, "LOCAL", "CONSTRAINTS", "TRANSACTION")
	case t.is(0, "PRAGMA"):
		sets := slices.Contains(t, "=") || t.is(len(t)-2, "ON", "OFF", "TRUE", "FALSE", "0", "1")
		return sets && !t.is(1, "defer_foreign_keys") // which a commit resets
	}
	return true
}

// keepsStateAt reports whether the token at i takes a lock, sets a variable or makes a table for the session.
func (t statement) keepsStateAt(i int) bool {
	return t.is(i, "pg_advisory_lock", "pg_advisory_lock_shared") ||
		t.is(i, "pg_try_advisory_lock", "pg_try_advisory_lock_shared", "GET_LOCK") ||
		t.is(i, "INTO") && t.is(i+1, "@", "TEMP", "TEMPORARY") && !t.is(i-1, "INSERT") ||
		t.is(i, "@") && t.is(i+2, ":") && t.is(i+3, "=")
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
