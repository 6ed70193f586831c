package testserver

import (
	"database/sql"
	"fmt"
	"time"
)

// openAdmin opens the pool for this package's own statements. The pool keeps no idle connection, so it uses up
// none in a test of a connection limit, and holds no broken one after a crash.
func (s *Server) openAdmin(driver, dsn string) {
	admin, err := sql.Open(driver, dsn)
	check(s.t, err)
	admin.SetMaxIdleConns(0)
	s.admin = admin
}

// exec runs statements as the administrator.
func (s *Server) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.admin.ExecContext(s.t.Context(), statement); err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// value runs a query for a single value as the administrator, and returns that value.
func (s *Server) value(query string, args ...any) string {
	s.t.Helper()
	var value sql.NullString
	if err := s.admin.QueryRowContext(s.t.Context(), query, args...).Scan(&value); err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return value.String
}

// await repeats a query until its result is want.
func (s *Server) await(want, query string, args ...any) {
	s.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for s.value(query, args...) != want {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s gives %s, with the arguments %v", query, want, args)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// LimitConnections makes the server refuse a connection through AppDSN while n or more are open. It closes no open
// connection. Zero lifts the limit.
func (s *Server) LimitConnections(n int) {
	s.t.Helper()
	if n == 0 {
		n = 100_000 // MySQL counts only connections that were opened under a limit, so always keep one.
	}
	if s.kind == kindPostgres {
		s.exec(fmt.Sprint("ALTER USER app CONNECTION LIMIT ", n))
	} else {
		s.exec(fmt.Sprint("ALTER USER app WITH MAX_USER_CONNECTIONS ", n))
	}
}
