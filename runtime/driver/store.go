package driver

// A Store is the database in which effects are recorded. It must measure all times on its own clock, and must
// compare scopes and keys byte for byte.
type Store interface {
	Claims
	DeadLetters
	Limits
	Outbox
}

// A SingleWriter is a [Store] in which an open transaction blocks every other write, as in SQLite.
type SingleWriter interface {
	// SingleWriter only marks the type. It is never called.
	SingleWriter()
}
