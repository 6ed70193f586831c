package testserver

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

// Password is the password of the PostgreSQL and NATS servers that this package starts.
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
	s.kind = kindPostgres
	s.options = options
	s.command = unprivileged(find(s.t, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", s.dir)
	s.command = append(s.command, options...)

	afterUser := ":" + Password + "@" + s.address() + "/postgres?sslmode=disable"
	s.DSN = "postgres://qgen" + afterUser
	s.AppDSN = "postgres://app" + afterUser
	s.ready = ping("pgx", s.DSN)
	s.crash = syscall.SIGQUIT // SIGKILL would leave the server's child processes running
	s.openAdmin("pgx", s.DSN+"&default_transaction_read_only=off")
}

// StartPgBouncer starts a transaction pooler in front of the shared PostgreSQL server. The returned DSN names no
// database, so the caller must append one. The settings are lines of the section [pgbouncer], such as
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
		"[databases]",
		"* = " + target,
		"[pgbouncer]",
		"listen_addr = 127.0.0.1",
		"listen_port = " + s.port,
		"unix_socket_dir =",
		"auth_type = any",
		"pool_mode = transaction",
		"default_pool_size = 8",
		"max_client_conn = 500",
	}, settings...) // the last line for a setting wins
	check(t, os.WriteFile(filepath.Join(s.dir, "ini"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))

	s.command = unprivileged(find(t, "pgbouncer"), "ini")
	s.DSN = "postgres://any@127.0.0.1:" + s.port
	s.ready = ping("pgx", s.DSN+u.Path+"?sslmode=disable")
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
		check(t, execOnce("mysql", "root@tcp("+s.address()+")/", statement))
	}
	s.exec("CREATE DATABASE qgen", "CREATE USER app", "GRANT ALL ON qgen.* TO app")
	s.LimitConnections(0)
	if s.kind == kindMariaDB {
		// MariaDB has no super_read_only. Without this privilege, read_only applies to root too.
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
	s.DSN = "root" + host + "qgen"
	s.AppDSN = "app" + host + "qgen"
	s.ready = ping("mysql", "root"+host)
	s.openAdmin("mysql", "admin"+host+"?interpolateParams=true")
}

// mysqlCommand returns a command line for a program that works on the server's files.
func (s *Server) mysqlCommand(program string, options ...string) []string {
	// A server that starts deletes the temporary tables in its tmpdir, even those that another server is using.
	command := []string{program, "--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir}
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
	s.command = []string{
		find(t, "nats-server"), "-a", "127.0.0.1", "-p", s.port,
		"-js", "-sd", s.dir,
		"--user", "qgen", "--pass", Password,
	}

	s.DSN = "nats://qgen:" + Password + "@127.0.0.1:" + s.port
	s.ready = func() error {
		conn, err := nats.Connect(s.DSN)
		conn.Close()
		return err
	}
	return s.Start()
}
