package compat_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// killAfterVariable is the environment variable that makes the test binary migrate a database, and kill itself after
// the given number of statements.
const killAfterVariable = "QGEN_TEST_KILL_AFTER"

func TestAKilledMigrationCanRunAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		// Kill a migration after its first statement, then after its second, and so on until one gets to its end.
		var killedAfter []string
		for n := 1; ; n++ {
			var statement string
			var killed bool
			passed := t.Run(fmt.Sprint("after statement ", n), func(t *testing.T) {
				statement, killed = killAndMigrateAgain(t, s, n)
			})
			if !passed {
				return
			}
			if !killed {
				break
			}
			killedAfter = append(killedAfter, statement)
		}
		if len(killedAfter) == 0 {
			s.empty(t) // skips the test if the server is missing
		}

		for _, statement := range s.statementsSinceRelease() {
			if !slices.Contains(killedAfter, statement) {
				t.Errorf("no process was killed after this statement:\n%s", statement)
			}
		}
	})
}

// killAndMigrateAgain starts a process that migrates the release's dump and is killed after n statements. It checks
// that the database is still usable. It returns the last statement, or false if the migration had fewer than n.
func killAndMigrateAgain(t *testing.T, s store, n int) (statement string, killed bool) {
	db := s.restore(t)
	before := db.releasedRows()

	self, err := os.Executable()
	ok(t, err)
	cmd := exec.CommandContext(t.Context(), self, s.name, db.dsn)
	cmd.Env = append(os.Environ(), fmt.Sprint(killAfterVariable, "=", n))
	out, err := cmd.CombinedOutput()
	statement, killed = strings.CutPrefix(string(out), "killed after: ")
	if !killed && err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	// The deploy may be abandoned at this point, so the release must still be able to start.
	newService(db).qgenctl(release, "status")
	db.migrate()
	db.expectMigrated(before)
	return statement, killed
}

// statementsSinceRelease returns the statements of every migration after the release's version 1.
func (s store) statementsSinceRelease() (statements []string) {
	for _, version := range strings.Split(s.schema(), versionHeading)[2:] {
		_, script, _ := strings.Cut(version, "\n")
		script = strings.TrimSuffix(strings.TrimSpace(script), ";")
		for statement := range strings.SplitSeq(script, ";\n") {
			statements = append(statements, strings.TrimSpace(statement))
		}
	}
	return statements
}

// migrateUntilKilled opens a database with today's adapter, through connections that count statements.
func migrateUntilKilled(storeName, dsn string) error {
	left, err := strconv.Atoi(os.Getenv(killAfterVariable))
	if err != nil {
		return err
	}

	i := slices.IndexFunc(stores, func(s store) bool { return s.name == storeName })
	s := stores[i]
	plain, err := sql.Open(s.driver, dsn)
	if err != nil {
		return err
	}

	connector := killingConnector{driver: plain.Driver(), dsn: dsn, left: &left}
	_, err = s.open(context.Background(), sql.OpenDB(connector))
	return err
}

// A killingConnector makes connections that kill the process after a number of statements.
type killingConnector struct {
	driver driver.Driver
	dsn    string
	left   *int // statements until the kill
}

func (c killingConnector) Driver() driver.Driver { return c.driver }

func (c killingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return killingConn{connection: conn.(connection), left: c.left}, nil
}

// A connection is what the three drivers' connections have in common.
type connection interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

// A killingConn wraps a connection, and counts its calls of ExecContext.
type killingConn struct {
	connection
	left *int
}

// CheckNamedValue lets pgx receive its options among the arguments.
func (c killingConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, checks := c.connection.(driver.NamedValueChecker); checks {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c killingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.connection.ExecContext(ctx, query, args)
	if err != nil {
		return nil, err
	}

	*c.left--
	if *c.left > 0 {
		return result, nil
	}

	fmt.Print("killed after: ", strings.TrimSpace(query))
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return nil, err
	}
	if err := self.Kill(); err != nil {
		return nil, err
	}
	select {} // Nothing more may reach the database before the signal arrives.
}
