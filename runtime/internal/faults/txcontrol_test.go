package faults_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// These tests check that no statement of a handler can commit its writes apart from its claim.

// completeWithQuery completes a key with work that writes an effect, runs query and ignores its error, writes a
// second effect, and returns result. The test fails unless the claim and both effects are all stored or all gone.
func (s *service) completeWithQuery(key, query string, result error) (committed bool, queryErr error) {
	s.t.Helper()
	ctx := s.t.Context()
	committed, _ = s.db.Complete(ctx, driver.Bid{Key: key, Queue: key}, driver.Route{}, func(tx driver.Tx) error {
		insert := tx.Rebind("INSERT INTO effects (label) VALUES (?)")
		_, _ = tx.ExecContext(ctx, insert, key)
		_, queryErr = tx.ExecContext(ctx, query)
		_, _ = tx.ExecContext(ctx, insert, key)
		return result
	})

	claims := s.count("qgen_processed_messages WHERE idempotency_key = '" + key + "'")
	effects := s.count("effects WHERE label = '" + key + "'")
	if effects != 2*claims || committed != (claims == 1) {
		s.t.Errorf("%q: committed is %v, with %d claims and %d effects", query, committed, claims, effects)
	}
	return committed, queryErr
}

// wantRefusedAndAllowed checks that a handler's transaction refuses the first queries, and runs the others.
func (s *service) wantRefusedAndAllowed(refused, allowed []string) {
	s.t.Helper()
	for i, query := range refused {
		for j, result := range []error{nil, errPlanned} {
			if _, err := s.completeWithQuery(fmt.Sprint("refused", i, j), query, result); err == nil {
				s.t.Errorf("%q was not refused", query)
			}
		}
	}
	for i, query := range allowed {
		if committed, err := s.completeWithQuery(fmt.Sprint("allowed", i), query, nil); err != nil || !committed {
			s.t.Errorf("%q gave %v", query, err)
		}
	}
}

// onMySQLServers runs a test on the shared server and on one of its own. The latter has a binary log, and with that
// the store uses XA transactions on MariaDB only when a statement needs one.
func onMySQLServers(t *testing.T, test func(*service)) {
	onEach(t, "shared own", func(t *testing.T, kind string) {
		dsn := testserver.MySQL(t) + "&"
		if kind == "own" {
			dsn = testserver.StartMySQL(t).DSN + "?"
		}
		test(newService(t, "mysql", dsn+"multiStatements=true"))
	})
}

func TestAMySQLHandlerCannotCommit(t *testing.T) {
	onMySQLServers(t, func(s *service) {
		defer wantNoDeadLetterForAShutdownAtACall(s)
		s.exec(
			"CREATE TABLE t (note TEXT)",
			"CREATE PROCEDURE commits() COMMIT",
			"CREATE PROCEDURE rolls_back() BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK; "+
				"INSERT INTO nowhere VALUES (1); END",
			"CREATE PROCEDURE writes() INSERT INTO t VALUES ('x')",
			"CREATE FUNCTION calls() RETURNS INT DETERMINISTIC BEGIN CALL commits(); RETURN 1; END",
		)

		refused := []string{
			"CALL commits()",
			"CALL rolls_back()",
			"# note\nTRUNCATE t",
			"/*!40000 COMMIT */",
			"SELECT calls()",
			"PREPARE p FROM 'COMMIT'; EXECUTE p",
			`SELECT 'it\'s'; COMMIT`,
			"SELECT 1--1; COMMIT",
			"CREATE TABLE u (n INT)",
			"SET autocommit = 0; SET `autocommit` = 1",
		}
		allowed := []string{
			`INSERT INTO t VALUES ('don\'t; check this')`,
			`INSERT INTO t VALUES ("\"; COMMIT") # ; COMMIT`,
			"CALL writes()",
			"SAVEPOINT s; ROLLBACK TO s",
			"CREATE TEMPORARY TABLE scratch (n INT); INSERT INTO scratch VALUES (1)",
		}
		s.wantRefusedAndAllowed(refused, allowed)
		wantNoWriteAfterADeadlockInAProcedure(s)
	})
}

// The store may stop a handler at a CALL, to run it again in an XA transaction. A shutdown between the two runs must
// not make a dead letter.
func wantNoDeadLetterForAShutdownAtACall(s *service) {
	ctx, shutDown := context.WithTimeout(s.t.Context(), maxWait)
	defer shutDown()
	s.send("orders", "1")

	handle := func(ctx context.Context, tx runtime.Tx, _ order, _ runtime.Delivery) error {
		shutDown()
		_, err := tx.ExecContext(ctx, "CALL writes()")
		return err
	}
	ok(s.t, runtime.Run(ctx, s.cfg, transactional("orders", noRetries(), handle)))
	s.wantNoDeadLetters()
}

// A deadlock rolls the whole transaction back. The procedure in this test hides the error and goes on writing, and
// those writes must not be committed.
func wantNoWriteAfterADeadlockInAProcedure(s *service) {
	s.exec("CREATE TABLE accounts (id INT PRIMARY KEY, n INT)", "INSERT INTO accounts VALUES (0, 0), (1, 0)",
		`CREATE PROCEDURE pay(account INT, name TEXT) BEGIN DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
			UPDATE accounts SET n = n + 1 WHERE id = account; INSERT INTO effects VALUES (name); END`)
	ctx := context.WithoutCancel(s.t.Context())
	var locked, handlers sync.WaitGroup
	locked.Add(2)
	for i, key := range []string{"pays0", "pays1"} {
		handlers.Go(func() {
			_, _ = s.db.Complete(ctx, driver.Bid{Key: key, Queue: "pays"}, driver.Route{}, func(tx driver.Tx) error {
				if _, err := tx.ExecContext(ctx, "CALL pay(?, ?)", i, key); err != nil {
					return err
				}
				locked.Done()
				locked.Wait()
				_, _ = tx.ExecContext(ctx, "CALL pay(?, ?)", 1-i, key)
				return nil
			})
		})
	}

	handlers.Wait()
	equal(s.t, s.count("qgen_processed_messages WHERE queue = 'pays'"), 1)
	equal(s.t, s.count("effects WHERE label LIKE 'pays%'"), 2)
}

func TestAPostgresHandlerCannotCommit(t *testing.T) {
	t.Parallel()
	s := newService(t, "postgres", testserver.Postgres(t))
	s.exec(
		"CREATE TABLE t (note TEXT)",
		"CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
		"CREATE PROCEDURE commits() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'",
	)

	const trigger = "CREATE OR REPLACE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION noop()"
	const function = "CREATE OR REPLACE FUNCTION f() RETURNS INT BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END"
	refused := []string{
		trigger + "; COMMIT",
		trigger + "; END",
		function + "; END",
		`SELECT E'\''; COMMIT`,
		`SELECT '\'; COMMIT`,
		"/* /* */ ' */ COMMIT",
		"SELECT 1 AS a$b$; COMMIT",
		"SELECT $a1$'$a1$; ROLLBACK",
		"--\rCOMMIT",
		"CALL commits()",
	}
	allowed := []string{
		trigger,
		function,
		`SELECT E'\'; COMMIT'`,
		"/* /* */ ; COMMIT */ SELECT 1",
		"SELECT $q1$; COMMIT$q1$",
		"DO $$ BEGIN PERFORM 1; END $$",
	}
	s.wantRefusedAndAllowed(refused, allowed)
}

func TestAnSQLiteHandlerCannotCommit(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	s.exec("CREATE TABLE t (note TEXT)")

	const trigger = "CREATE TRIGGER IF NOT EXISTS g AFTER INSERT ON t " +
		"BEGIN SELECT CASE WHEN 1 THEN 1 END; SELECT 2; END"
	refused := []string{
		trigger + "; END",
		trigger + "; COMMIT",
		"SELECT 1 AS [']; COMMIT",
		"CREATE TABLE IF NOT EXISTS u (function); END",
	}
	allowed := []string{trigger, "SELECT 1 AS [; COMMIT]"}
	s.wantRefusedAndAllowed(refused, allowed)
}
