package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A database is what the SQLite, PostgreSQL and MySQL adapters have in common.
type database interface {
	driver.Broker
	driver.Store
	driver.AtomicOutbox
	Pool() *sqlx.DB
	Close() error
}

// open connects to the database without migrating it: a qgenctl that is newer than the service must not change the
// tables unless it is asked to.
func (s *session) open(opts ...sqlite.Option) error {
	err := s.connect(false, append(opts, sqlite.WithoutMigrations()))
	if err != nil && strings.Contains(err.Error(), "migrations are switched off") {
		return errors.New("this database has no tables of qgen, or older ones than this qgenctl needs; " +
			"check --db, or run `qgenctl migrate`")
	}
	return err
}

// connect sets s.db and s.admin. It creates a missing SQLite file only if mayCreate is set.
func (s *session) connect(mayCreate bool, opts []sqlite.Option) error {
	db, err := s.openDSN(cmp.Or(s.dsn, os.Getenv("QGEN_DB")), mayCreate, opts)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, db.Close)
	s.db = db
	s.admin, err = admin.New(db)
	return err
}

var (
	postgresDSN = regexp.MustCompile(`^postgres(ql)?://|(^|\s)(host|dbname|user|service)\s*=`)
	mysqlDSN    = regexp.MustCompile(`^mysql://|(^|@)(tcp|unix)(\(.*\))?/|@/`)
)

// openDSN opens the kind of database that dsn looks like.
func (s *session) openDSN(dsn string, mayCreate bool, opts []sqlite.Option) (database, error) {
	switch {
	case dsn == "":
		return nil, cli.Usagef("name the database with --db or QGEN_DB")
	case isFile(dsn):
		return s.openFile(dsn, opts)
	case postgresDSN.MatchString(dsn):
		return postgres.Open(s.ctx, dsn, opts...)
	case mysqlDSN.MatchString(dsn):
		return mysql.Open(s.ctx, dsn, opts...)
	case strings.ContainsAny(dsn, "@=") || strings.Contains(dsn, "://"):
		// The text may hold a password, so the error does not repeat it.
		return nil, cli.Usagef("the database is neither a postgres:// or mysql:// URL, a DSN of either, nor a file")
	case !mayCreate:
		return nil, fmt.Errorf("there is no SQLite file at %s", dsn)
	}
	return sqlite.Open(s.ctx, dsn, opts...)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// openFile opens an SQLite file that exists. Unlike sqlite.Open, it leaves the journal mode as the file's owner set it.
func (s *session) openFile(path string, opts []sqlite.Option) (database, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"),
		RawQuery: "mode=rw&_pragma=busy_timeout(60000)&_pragma=synchronous(full)",
	}
	pool, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, pool.Close)
	return sqlite.New(s.ctx, pool, opts...)
}
