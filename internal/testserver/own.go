package testserver

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// A Server is a process of a test's own, on a loopback port.
type Server struct {
	// DSN logs in as an administrator.
	DSN string
	// AppDSN logs in to the same database as the user "app", who can create and use tables and has no other rights.
	// It is set for PostgreSQL and MySQL.
	AppDSN string

	t       testing.TB
	kind    kind
	dir     string
	port    string
	options []string // the test's own, which a replica gets too
	command []string
	ready   func() error
	crash   os.Signal
	process *exec.Cmd
	admin   *sql.DB // for this package's own statements
}

// A kind is a database product.
type kind int

const (
	kindPostgres kind = iota + 1
	kindMariaDB
	kindMySQL
)

func newServer(t testing.TB) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "qgen") // a socket's path must be short, and a server's user must reach it
	check(t, err)
	check(t, os.Chmod(dir, 0o777))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	s := &Server{t: t, dir: dir, port: fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), crash: os.Kill}
	check(t, listener.Close())
	t.Cleanup(func() {
		if s.admin != nil {
			_ = s.admin.Close() // the server may be down
		}
		s.Crash()
		check(t, os.RemoveAll(dir))
	})
	return s
}

// find returns the first of the programs that is installed, or skips the test.
func find(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is valid
		for _, candidate := range append([]string{name, "/usr/sbin/" + name}, debian...) {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	t.Skipf("this test starts its own server; to run it, put %s on the PATH", strings.Join(names, " or "))
	return ""
}

// unprivileged keeps a program that refuses to run as root from doing so.
func unprivileged(command ...string) []string {
	if os.Geteuid() == 0 {
		return append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, command...)
	}
	return command
}

func (s *Server) prepare(command ...string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), command[0], command[1:]...)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

// Start starts the server, and waits until it answers.
func (s *Server) Start() *Server {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	check(s.t, err)
	defer func() { _ = log.Close() }()
	s.process = exec.CommandContext(context.WithoutCancel(s.t.Context()), s.command[0], s.command[1:]...)
	s.process.Dir, s.process.Stdout, s.process.Stderr = s.dir, log, log
	check(s.t, s.process.Start())
	for tick, deadline := time.Tick(50*time.Millisecond), time.Now().Add(time.Minute); s.ready() != nil; <-tick {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.t.Fatalf("%s: %v\n%s", s.command, s.ready(), text)
		}
	}
	return s
}

// Crash ends the server without letting it tidy up.
func (s *Server) Crash() { s.end(s.crash) }

// Stop ends the server after it has written all that it knows.
func (s *Server) Stop() { s.end(os.Interrupt) }

// Dir returns the folder of the server's files.
func (s *Server) Dir() string { return s.dir }

func (s *Server) address() string { return "127.0.0.1:" + s.port }

func (s *Server) end(signal os.Signal) {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(signal) // it may have ended by itself
		_ = s.process.Wait()
	}
	s.process = nil
}

func ping(driver, dsn, statement string) func() error {
	return func() error {
		db, err := sql.Open(driver, dsn)
		if err == nil {
			_, err = db.ExecContext(context.Background(), statement)
			_ = db.Close()
		}
		return err
	}
}

// Password is that of a test's own servers.
const Password = "open-sesame"

// StartPostgres starts a PostgreSQL server. The options are further arguments of the program, such as
// "--max_connections=30".
func StartPostgres(t testing.TB, options ...string) *Server {
	t.Helper()
	Need(t, "POSTGRES")
	s := newServer(t)
	check(t, os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644))
	s.prepare(unprivileged(find(t, "initdb"),
		"--no-sync", "-D", "data", "-U", "qgen", "-A", "scram-sha-256", "--pwfile", "password")...)
	s.configurePostgres(options)
	s.Start()
	s.exec("CREATE USER app PASSWORD '"+Password+"'", "GRANT ALL ON SCHEMA public TO app")
	return s
}

func (s *Server) configurePostgres(options []string) {
	s.kind, s.options = kindPostgres, options
	s.command = unprivileged(find(s.t, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", s.dir)
	s.command = append(s.command, options...)
	rest := ":" + Password + "@" + s.address() + "/postgres?sslmode=disable"
	s.DSN, s.AppDSN = "postgres://qgen"+rest, "postgres://app"+rest
	s.ready = ping("pgx", s.DSN, "SELECT 1")
	s.crash = syscall.SIGQUIT // SIGKILL would orphan its children
	s.openAdmin("pgx", s.DSN+"&default_transaction_read_only=off")
}

// StartPgBouncer starts a transaction pooler in front of the shared PostgreSQL server. Its DSN is
// that of the server, without a database. The settings are lines of the section [pgbouncer], such as
// "default_pool_size = 2", and override the defaults.
func StartPgBouncer(t testing.TB, settings ...string) *Server {
	t.Helper()
	u, err := url.Parse(Need(t, "POSTGRES"))
	check(t, err)
	s := newServer(t)
	target := "host=" + u.Hostname() + " user=" + u.User.Username()
	if u.Port() != "" {
		target += " port=" + u.Port()
	}
	if password, set := u.User.Password(); set {
		target += " password=" + password
	}
	lines := append([]string{
		"[databases]", "* = " + target,
		"[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + s.port, "unix_socket_dir =", "auth_type = any",
		"pool_mode = transaction", "default_pool_size = 8", "max_client_conn = 500",
	}, settings...) // the last line for a setting wins
	check(t, os.WriteFile(filepath.Join(s.dir, "ini"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	s.command = unprivileged(find(t, "pgbouncer"), "ini")
	s.DSN = "postgres://any@127.0.0.1:" + s.port
	s.ready = ping("pgx", s.DSN+u.Path+"?sslmode=disable", "SELECT 1")
	return s.Start()
}

// StartMySQL starts a MySQL or MariaDB server, with a binary log of rows. The options are further arguments of the
// program, such as "--binlog-format=STATEMENT", and override the defaults.
func StartMySQL(t testing.TB, options ...string) *Server {
	t.Helper()
	Need(t, "MYSQL")
	s := newServer(t)
	s.configureMySQL(options)
	if s.kind == kindMariaDB {
		s.prepare(s.mysqlCommand(find(t, "mariadb-install-db"),
			"--auth-root-authentication-method=normal", "--skip-test-db")...)
	} else {
		s.prepare(s.mysqlCommand(s.command[0], "--initialize-insecure")...)
	}
	s.Start()
	for _, statement := range []string{"CREATE USER admin", "GRANT ALL ON *.* TO admin WITH GRANT OPTION"} {
		check(t, ping("mysql", "root@tcp("+s.address()+")/", statement)())
	}
	s.exec("CREATE DATABASE qgen", "CREATE USER app", "GRANT ALL ON qgen.* TO app")
	s.LimitConnections(0)
	if s.kind == kindMariaDB { // it has no super_read_only, so this is how read_only comes to bind root
		s.exec("REVOKE READ_ONLY ADMIN ON *.* FROM root@localhost, root@'127.0.0.1'")
	}
	return s
}

func (s *Server) configureMySQL(options []string) {
	mysqld := find(s.t, "mysqld", "mariadbd")
	version, err := exec.CommandContext(s.t.Context(), mysqld, "--version").Output()
	check(s.t, err)
	s.options = options
	s.command = s.mysqlCommand(mysqld, "--bind-address=127.0.0.1", "--port="+s.port,
		"--socket="+filepath.Join(s.dir, "socket"), "--server-id="+s.port, "--log-bin=binlog", "--binlog-format=ROW")
	if bytes.Contains(version, []byte("MariaDB")) {
		s.kind = kindMariaDB
		s.command = append(s.command, "--log-slave-updates")
	} else {
		s.kind = kindMySQL
		s.command = append(s.command, "--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency")
	}
	s.command = append(s.command, options...)
	host := "@tcp(" + s.address() + ")/"
	s.DSN, s.AppDSN = "root"+host+"qgen", "app"+host+"qgen"
	s.ready = ping("mysql", "root"+host, "SELECT 1")
	s.openAdmin("mysql", "admin"+host+"?interpolateParams=true")
}

// mysqlCommand returns a command line for a program that works on the server's files.
func (s *Server) mysqlCommand(program string, options ...string) []string {
	command := []string{program, "--no-defaults", "--datadir=" + filepath.Join(s.dir, "data")}
	if os.Geteuid() == 0 {
		command = append(command, "--user=root")
	}
	return append(command, options...)
}

// StartNATS starts a NATS server with JetStream.
func StartNATS(t testing.TB) *Server {
	t.Helper()
	Need(t, "NATS")
	s := newServer(t)
	s.command = []string{find(t, "nats-server"), "-a", "127.0.0.1", "-p", s.port, "-js", "-sd", s.dir, "--user", "qgen", "--pass", Password}
	s.DSN = "nats://qgen:" + Password + "@127.0.0.1:" + s.port
	s.ready = func() error {
		conn, err := nats.Connect(s.DSN)
		conn.Close()
		return err
	}
	return s.Start()
}
