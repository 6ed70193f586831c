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
	DSN string

	t       testing.TB
	dir     string
	port    string
	command []string
	ready   func() error
	crash   os.Signal
	process *exec.Cmd
}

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

// StartPostgres starts a PostgreSQL server.
func StartPostgres(t testing.TB) *Server {
	t.Helper()
	Need(t, "POSTGRES")
	s := newServer(t)
	check(t, os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644))
	s.prepare(unprivileged(find(t, "initdb"), "--no-sync", "-D", "data", "-U", "qgen", "-A", "scram-sha-256", "--pwfile", "password")...)
	s.command = unprivileged(find(t, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", s.dir)
	s.DSN = "postgres://qgen:" + Password + "@127.0.0.1:" + s.port + "/postgres?sslmode=disable"
	s.ready, s.crash = ping("pgx", s.DSN, "SELECT 1"), syscall.SIGQUIT // SIGKILL would orphan its children
	return s.Start()
}

// StartPgBouncer starts a transaction pooler in front of the shared PostgreSQL server. Its DSN is
// that of the server, without a database.
func StartPgBouncer(t testing.TB) *Server {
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
	check(t, os.WriteFile(filepath.Join(s.dir, "ini"), fmt.Appendf(nil, "[databases]\n* = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 8\nmax_client_conn = 500\n", target, s.port), 0o644))
	s.command = unprivileged(find(t, "pgbouncer"), "ini")
	s.DSN = "postgres://any@127.0.0.1:" + s.port
	s.ready = ping("pgx", s.DSN+u.Path+"?sslmode=disable", "SELECT 1")
	return s.Start()
}

// StartMySQL starts a MySQL or MariaDB server.
func StartMySQL(t testing.TB) *Server {
	t.Helper()
	Need(t, "MYSQL")
	s, mysqld := newServer(t), find(t, "mysqld", "mariadbd")
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data")}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	version, err := exec.CommandContext(t.Context(), mysqld, "--version").Output()
	check(t, err)
	if bytes.Contains(version, []byte("MariaDB")) {
		s.prepare(append(append([]string{find(t, "mariadb-install-db")}, options...), "--auth-root-authentication-method=normal", "--skip-test-db")...)
	} else {
		s.prepare(append(append([]string{mysqld}, options...), "--initialize-insecure")...)
		options = append(options, "--mysqlx=OFF")
	}
	s.command = append(append([]string{mysqld}, options...), "--bind-address=127.0.0.1", "--port="+s.port, "--socket="+filepath.Join(s.dir, "socket"))
	s.DSN = "root@tcp(127.0.0.1:" + s.port + ")/qgen"
	s.ready = ping("mysql", strings.TrimSuffix(s.DSN, "qgen"), "CREATE DATABASE IF NOT EXISTS qgen")
	return s.Start()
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
