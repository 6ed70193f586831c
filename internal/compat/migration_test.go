package compat_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"
)

// releasedColumns names each column of version 1, by its table.
var releasedColumns = map[string]string{
	"qgen_messages": "seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, " +
		"header, body",
	"qgen_processed_messages": "scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, " +
		"updated_at",
	"qgen_dead_letters": "id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, " +
		"failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, " +
		"last_error, body",
	"qgen_slots": "scope, queue, slot, token, lease_until",
	"qgen_turns": "scope, queue, last_turn",
}

// releasedRows returns everything that a program of the release can see.
func (db *database) releasedRows() (all []string) {
	db.t.Helper()
	for table, columns := range releasedColumns {
		all = append(all, db.rows("SELECT '"+table+"', "+columns+" FROM "+table)...)
	}
	slices.Sort(all)
	return all
}

// migrate opens the database with today's adapter.
func (db *database) migrate() {
	db.t.Helper()
	adapter, err := db.store.open(db.t.Context(), db.pool)
	ok(db.t, err)
	ok(db.t, adapter.Close())
}

// expectMigrated checks that the tables are current, and still hold the rows from before.
func (db *database) expectMigrated(before []string) {
	db.t.Helper()
	db.expect(versionQuery, db.store.latestVersion())
	if after := db.releasedRows(); !slices.Equal(before, after) {
		db.t.Fatalf("the migration changed rows:\n%s", difference(before, after))
	}
}

func TestMigrationKeepsEachRow(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		for name, migrate := range map[string]func(*database){
			"by opening": (*database).migrate,
			"by Schema":  func(db *database) { db.exec(s.schema()) },
		} {
			t.Run(name, func(t *testing.T) {
				db := s.restore(t)
				before := db.releasedRows()
				for range 2 {
					migrate(db)
					db.expectMigrated(before)
				}
			})
		}
	})
}

// A database that already has a version never runs its SQL again, so an edit would reach only new databases.
func TestReleasedMigrationIsNotEdited(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		released := string(release.run(t, nil, "qgenctl", "migrate", "--print", s.name))
		if !strings.HasPrefix(s.schema(), released) {
			t.Errorf("Schema no longer starts with the release's; put the change in a new migration:\n%s",
				difference([]string{released}, []string{s.schema()}))
		}
	})
}

// TestTodayFinishesTheReleasesWork checks that today's build takes each row of the release's dump to its proper end.
func TestTodayFinishesTheReleasesWork(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		db := s.restore(t)
		shop := newService(db)

		// Orders 8 and 11 and receipt 6 must wait, for a live lease, a delay and a live claim.
		consumer := shop.start(today, "consume")
		shop.awaitCharged(1, 4, 9, 10, 12)
		db.await(`SELECT build FROM effects WHERE order_id = 7`, "today")
		letters := []string{"conflict payments:1", "conflict payments:1", "invalid ", "invalid "}
		db.await(openLettersQuery, append(letters, "permanent payments:2", "in_doubt payouts:14")...)
		db.await(`SELECT COUNT(*) FROM qgen_messages WHERE lane = 'payments'`, "2")
		consumer.stop()
		db.expect(`SELECT order_id FROM effects WHERE order_id IN (6, 8, 11)`)

		// Two hours later they have all run out.
		db.moveTimes(-2 * time.Hour)
		shop.qgenctl(today, "dead", "redrive", "--key", "payments:2")
		shop.qgenctl(today, "dead", "redrive", "--key", "payouts:14", "--happened", "no")
		consumer = shop.start(today, "consume")
		db.await(`SELECT lane FROM qgen_messages`, "outbox:")
		consumer.stop()

		t.Run("the outbox", func(t *testing.T) {
			db := &database{t: t, store: s, dsn: db.dsn, pool: db.pool}
			shop := newJetStreamService(db)
			shop.start(today, "consume")
			shop.awaitCharged(13)
			db.await(`SELECT lane FROM qgen_messages`)
		})

		// Order 3 was discarded, and order 5 was imported as done.
		db.expect(`SELECT order_id FROM effects WHERE kind = 'charge' AND order_id <> 13`,
			"1", "2", "4", "8", "9", "10", "11", "12")
		db.expect(`SELECT order_id FROM effects WHERE kind = 'receipt' AND order_id <> 13`,
			"1", "2", "4", "6", "7", "8", "9", "10", "11", "12")
		db.expect(`SELECT order_id FROM effects WHERE kind = 'payout'`, "14")
		db.expect(openLettersQuery, letters...)
	})
}

// holdTransaction opens a transaction that has read and written each table of the release, and leaves it open. A
// migration that locks one of those tables would wait for it, and every later statement would wait for the migration.
func (db *database) holdTransaction() *sql.Tx {
	db.t.Helper()
	tx, err := db.pool.BeginTx(db.t.Context(), nil)
	ok(db.t, err)
	db.t.Cleanup(func() { _ = tx.Rollback() })
	for table := range releasedColumns {
		var rows int
		ok(db.t, tx.QueryRowContext(db.t.Context(), "SELECT COUNT(*) FROM "+table).Scan(&rows))
		if db.store.name == "sqlite" {
			continue // On SQLite, an open write would stop the queue even without a migration.
		}
		_, err := tx.ExecContext(db.t.Context(), "UPDATE "+table+" SET queue = queue WHERE 1 = 0")
		ok(db.t, err)
	}
	return tx
}

func TestMigrationDoesNotStopABusyQueue(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		ok(t, today.compile())
		db := s.restore(t)
		if s.name == "sqlite" {
			db.exec("PRAGMA journal_mode = WAL") // The release sets this, but a dump does not record it.
		}
		shop := newService(db)
		shop.start(release, "consume")
		traffic := shop.startTraffic(100, release)
		traffic.awaitMore(10)

		tx := db.holdTransaction()
		shop.qgenctl(today, "migrate")
		db.expect(versionQuery, s.latestVersion())
		traffic.awaitMore(10)
		ok(t, tx.Commit())

		shop.awaitCharged(traffic.stop()...)
	})
}
