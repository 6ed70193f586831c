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

// killAfterVariable makes the test binary a process that migrates, and is killed after that many statements.
const killAfterVariable = "QGEN_TEST_KILL_AFTER"

func TestAKilledMigrationCanRunAgain(t *testing.T) {
	self, err := os.Executable()
	ok(t, err)
	onEachStore(t, func(t *testing.T, s store) {
		var killedAfter []string
		for n, finished := 1, false; !finished; n++ {
			passed := t.Run(fmt.Sprint("after statement ", n), func(t *testing.T) {
				finished = true // also if the server is missing
				db := s.restore(t)
				before := db.releasedRows()

				cmd := exec.CommandContext(t.Context(), self, s.name, db.dsn)
				cmd.Env = append(os.Environ(), fmt.Sprint(killAfterVariable, "=", n))
				out, err := cmd.CombinedOutput()
				if statement, killed := strings.CutPrefix(string(out), "killed after: "); killed {
					finished = false
					killedAfter = append(killedAfter, statement)
				} else if err != nil {
					t.Fatalf("%v\n%s", err, out)
				}

				// The deploy may be given up here, so the release must still be able to start.
				newService(db).qgenctl(release, "status")
				db.migrate()
				db.expectMigrated(before)
			})
			if !passed {
				return
			}
		}
		if len(killedAfter) == 0 {
			s.empty(t) // skips the test if the server is missing
		}

		for _, version := range strings.Split(s.schema(), versionHeading)[2:] {
			_, script, _ := strings.Cut(version, "\n")
			for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n") {
				if !slices.Contains(killedAfter, strings.TrimSpace(statement)) {
					t.Errorf("no process was killed after this statement:\n%s", statement)
				}
			}
		}
	})
}

// migrateUntilKilled opens a database with today's adapter, through connections that count statements.
func migrateUntilKilled(storeName, dsn string) error {
	left, err := strconv.Atoi(os.Getenv(killAfterVariable))
	if err != nil {
		return err
	}
	s := stores[slices.IndexFunc(stores, func(s store) bool { return s.name == storeName })]
	plain, err := sql.Open(s.driver, dsn)
	if err != nil {
		return err
	}
	_, err = s.open(context.Background(), sql.OpenDB(killingConnector{driver: plain.Driver(), dsn: dsn, left: &left}))
	return err
}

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
	select {} // nothing more may reach the database while the signal is on its way
}
