//go:build unix

package testserver

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Replica starts a read-only replica of a PostgreSQL, MySQL or MariaDB server, with the same options and users.
// The server may be taking writes, and may itself be a promoted replica. MySQL and MariaDB are paused while their
// files are copied.
func (s *Server) Replica() *Server {
	s.t.Helper()
	replica := newServer(s.t)
	switch s.kind {
	case kindPostgres:
		replica.prepare(unprivileged(find(s.t, "pg_basebackup"), "-d", s.DSN, "-D", "data", "--write-recovery-conf",
			"--checkpoint=fast", "--no-sync", "--no-manifest", "--create-slot", "--slot=replica"+replica.port)...)
		replica.configurePostgres(s.options)
		replica.Start()
	case kindMariaDB:
		replica.startFromFilesOf(s)
		replica.exec("SET GLOBAL read_only = ON", "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos",
			"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = "+s.port+", MASTER_USER = 'admin', "+
				"MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1",
			"START REPLICA")
	case kindMySQL:
		replica.startFromFilesOf(s)
		replica.exec("SET GLOBAL super_read_only = ON",
			"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = "+s.port+", SOURCE_USER = 'admin', "+
				"SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 1000",
			"START REPLICA")
	default:
		s.t.Fatal("only PostgreSQL, MySQL and MariaDB can have a replica")
	}
	return replica
}

// startFromFilesOf starts MySQL or MariaDB from a snapshot of the primary's files. The new server recovers from them
// as it would after a crash.
func (s *Server) startFromFilesOf(primary *Server) {
	s.t.Helper()
	process := primary.process.Process

	check(s.t, process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil) // returns once each thread has stopped
	if err == nil {
		err = os.CopyFS(filepath.Join(s.dir, "data"), os.DirFS(filepath.Join(primary.dir, "data")))
	}
	check(s.t, process.Signal(syscall.SIGCONT))
	check(s.t, err)

	check(s.t, os.RemoveAll(filepath.Join(s.dir, "data", "auto.cnf"))) // holds the UUID, which must differ
	s.configureMySQL(primary.options)
	s.Start()
}

// FailOver makes the server read-only, waits until the replica has each of its commits, and promotes the replica.
// The server keeps running and its connections stay open, but they can no longer write, through DSN or AppDSN.
//
// A transaction that is open fails at its commit on MySQL and MariaDB. On PostgreSQL it gets five seconds to
// commit, after which its connection is closed.
func (s *Server) FailOver(replica *Server) {
	s.t.Helper()
	var query, position string // a query for the position of the server's last commit, and its result
	switch s.kind {
	case kindPostgres:
		s.stopPostgresWrites()
		query = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
		position = s.value(query)
		end := s.value("SELECT pg_switch_wal()::text") // also flushes the commits that did not wait for the disk
		replica.await("true", "SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn", end)
		replica.await("true", "SELECT pg_promote()")
	case kindMariaDB:
		s.exec("SET GLOBAL read_only = ON")
		query = "SELECT @@gtid_binlog_pos"
		position = s.value(query)
		replica.await("0", "SELECT MASTER_GTID_WAIT(?, 1)", position)
		replica.exec("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
	case kindMySQL:
		s.exec("SET GLOBAL super_read_only = ON")
		query = "SELECT @@global.gtid_executed"
		position = s.value(query)
		replica.await("0", "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 1)", position)
		replica.exec("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
	}
	if now := s.value(query); now != position {
		s.t.Fatalf("the old primary went on writing while it was read-only, from %s to %s", position, now)
	}
}

// stopPostgresWrites makes new transactions read-only, and waits for those that have begun. PostgreSQL cannot become
// a standby without a restart, so this only sets a default, which BEGIN READ WRITE or a SET can override.
func (s *Server) stopPostgresWrites() {
	s.t.Helper()
	s.exec("ALTER SYSTEM SET autovacuum = off", "ALTER SYSTEM SET default_transaction_read_only = on",
		"SELECT pg_reload_conf()")

	// Wait until every session has been told to reload. The server signals each session before it accepts another
	// connection, and each query here makes a new connection.
	s.await("off", "SHOW autovacuum")

	since := s.value("SELECT clock_timestamp()::text")
	const writers = ` FROM pg_stat_activity WHERE backend_type IN ('client backend', 'autovacuum worker')
		AND (xact_start <= $1::timestamptz OR backend_xid IS NOT NULL)`
	deadline := time.Now().Add(5 * time.Second)
	for s.value("SELECT count(*)"+writers, since) != "0" {
		if time.Now().After(deadline) {
			s.value("SELECT count(pg_terminate_backend(pid))"+writers, since)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
