package sqltext

import "strings"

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
	z := summarizer{database: s.database}
	tokens := make([]string, 0, 64) // holds the current statement
	for kind, token := range s.Tokens(query) {
		switch {
		case token == ";":
			z.add(tokens)
			tokens = tokens[:0]
		case kind != Blank:
			tokens = append(tokens, token)
		}
	}
	z.add(tokens)
	return z.summary
}

// A summarizer builds the summary of a query, one statement at a time.
type summarizer struct {
	database database
	summary  Summary
	inBody   bool // whether it is in the body of a trigger or a function, where END is not a commit
}

func (z *summarizer) add(t statement) {
	if len(t) == 0 {
		return
	}
	switch {
	case t.is(0, "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE"):
	case t.is(0, "SELECT", "WITH", "VALUES", "TABLE", "("):
		if !t.isLockingRead() {
			z.summary.SnapshotRead = true
		}
	default:
		z.addCommand(t)
	}

	// Any statement can call a function, or assign to a variable.
	for i := range t {
		if t.is(i, "set_config") {
			z.summary.NotOnlyRows = true
			if isLocal := t[i+1:].lastArgumentIsTrue(); !isLocal {
				z.summary.ChangesSession = true
			}
		}
		if t.keepsStateAt(i) {
			z.summary.ChangesSession = true
		}
	}
}

// addCommand adds a statement that does something other than read or write rows.
func (z *summarizer) addCommand(t statement) {
	z.summary.NotOnlyRows = true
	if t.changesSession(z.database) {
		z.summary.ChangesSession = true
	}

	endsTransaction := z.endsTransaction(t)
	if endsTransaction && z.summary.Control == "" {
		z.summary.Control = strings.ToUpper(t[0])
	}
	mayCommit := z.database == mysql && (endsTransaction || !t.staysInMySQLTransaction())
	if mayCommit && z.summary.MayCommit == "" {
		z.summary.MayCommit = strings.ToUpper(t[0])
	}
}

// endsTransaction reports whether a statement ends the transaction or starts another. It also keeps
// track of the bodies of triggers and functions.
func (z *summarizer) endsTransaction(t statement) bool {
	switch {
	case t.is(0, "COMMIT", "BEGIN", "START", "ABORT", "PREPARE"):
		return true
	case t.is(0, "ROLLBACK"):
		toSavepoint := t.is(1, "TO") || t.is(2, "TO")
		return !toSavepoint
	case t.is(0, "END"):
		endsBody := z.inBody
		z.inBody = false
		return !endsBody
	case t.is(0, "CREATE") && z.database == postgres:
		z.inBody = z.inBody || t.opensAtomicBody()
	case t.is(0, "CREATE"):
		z.inBody = t.is(1, "TRIGGER") || t.is(1, "TEMP", "TEMPORARY") && t.is(2, "TRIGGER")
	}
	return false
}
