package schema

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// State describes the tables that a store works with.
type State struct {
	// Version is that of the tables. It can be later than any that this program knows.
	Version int
	// Outdated is nil if the store can use the latest version. Otherwise it must keep to the tables of
	// version 1, and Outdated says why. It then matches [errors.ErrUnsupported].
	Outdated error
	// CreatedAt is when version 1 was applied, in milliseconds since 1970. It tells this database from
	// others, and stays the same after a failover or a restore.
	CreatedAt int64
	// Qualifier goes before the name of a table in a statement that runs in the application's
	// session, whose search path may have changed. It may be empty.
	Qualifier string
}

// Migrate brings the tables up to date. It is safe to call from many processes at once. If the
// database's user may not migrate tables that exist, it reports that in [State.Outdated].
func Migrate(ctx context.Context, db *sqldb.DB, d Dialect) (State, error) {
	m := migrator{db: db, dialect: d}
	found, err := m.read(ctx)
	if err != nil {
		return State{}, err
	}

	if found.version >= d.latest() {
		err = m.checkAccess(ctx)
	} else {
		found, err = m.upgrade(ctx, found)
	}
	return m.stateAfter(ctx, found, err)
}

// Check is like [Migrate], but changes nothing. It fails if there are no tables.
func Check(ctx context.Context, db *sqldb.DB, d Dialect) (State, error) {
	m := migrator{db: db, dialect: d}
	found, err := m.read(ctx)
	if err != nil {
		return State{}, err
	}
	if found.version >= d.latest() {
		return m.stateAfter(ctx, found, m.checkAccess(ctx))
	}

	outdated := fmt.Errorf("qgen's tables are at version %d and this program needs %d; "+
		"migrations are switched off, so apply the SQL that Schema returns", found.version, d.latest())
	if found.version == 0 {
		return State{}, outdated
	}
	return m.state(ctx, found, outdated)
}

type migrator struct {
	db      *sqldb.DB
	dialect Dialect
}

// applied is what the table qgen_migrations says. Its version is 0 if that table does not exist.
type applied struct {
	version   int
	createdAt int64 // see [State.CreatedAt]
}

// stateAfter returns the state after an upgrade or a check of access has ended with err. A missing
// permission does not stop a store that has the tables of version 1.
func (m migrator) stateAfter(ctx context.Context, found applied, err error) (State, error) {
	canUseVersion1 := found.version > 0 && errors.Is(err, driver.ErrMisconfigured)
	if err != nil && !canUseVersion1 {
		return State{}, err
	}
	return m.state(ctx, found, err)
}

func (m migrator) state(ctx context.Context, found applied, outdated error) (State, error) {
	state := State{
		Version:   found.version,
		Outdated:  driver.Mark(outdated, errors.ErrUnsupported),
		CreatedAt: found.createdAt,
		Qualifier: m.dialect.Qualifier,
	}
	if m.dialect.FindQualifier == "" {
		return state, nil
	}
	err := m.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(m.dialect.FindQualifier, r.WithFreshPlan(), &state.Qualifier)
		return err
	})
	return state, err
}

func (m migrator) read(ctx context.Context) (found applied, _ error) {
	err := m.db.Read(ctx, func(r sqldb.Runner) (err error) {
		found, err = m.readApplied(r)
		return err
	})
	return found, err
}

// readApplied returns an error if this program is too old for the tables.
func (m migrator) readApplied(r sqldb.Runner) (applied, error) {
	var tables int
	if _, err := r.First(m.dialect.CountMigrationTables, nil, &tables); err != nil || tables == 0 {
		return applied{}, err
	}

	const query = `SELECT COALESCE(MAX(version), 0), COALESCE(MAX(oldest_version), 0),
		COALESCE(MAX(CASE WHEN version = 1 THEN applied_at END), 0) FROM qgen_migrations`
	var found applied
	var oldest int
	if _, err := r.First(query, nil, &found.version, &oldest, &found.createdAt); err != nil {
		return applied{}, err
	}
	if known := m.dialect.latest(); oldest > known {
		return applied{}, fmt.Errorf("qgen's tables are at version %d, which needs a program that knows version %d, "+
			"and this one knows %d; upgrade github.com/qgen-go/qgen", found.version, oldest, known)
	}
	return found, nil
}

// checkAccess returns an error if the user has been granted only the tables of version 1.
func (m migrator) checkAccess(ctx context.Context) error {
	if m.dialect.CheckAccess == "" {
		return nil
	}
	return m.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(m.dialect.CheckAccess, nil, new(int))
		return err
	})
}

// upgrade applies the missing migrations in one transaction. If one of them fails, it returns found
// with the error.
func (m migrator) upgrade(ctx context.Context, found applied) (applied, error) {
	err := m.db.Transact(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		if err := m.lock(r); err != nil {
			return err
		}
		defer m.unlock(r)

		upgraded, err := m.applyMissing(r)
		if err != nil {
			return err
		}
		found = upgraded
		return nil
	})
	return found, err
}

func (m migrator) lock(r sqldb.Runner) error {
	if m.dialect.Lock == "" {
		return nil
	}
	var locked int
	if _, err := r.First(m.dialect.Lock, nil, &locked); err != nil {
		return err
	}
	if locked != 1 {
		return errors.New("another process has been migrating qgen's tables for too long")
	}
	return nil
}

func (m migrator) unlock(r sqldb.Runner) {
	if m.dialect.Unlock != "" {
		// This fails only if the connection is lost, which releases the lock too.
		_, _ = r.Conn.ExecContext(context.WithoutCancel(r.Context), m.dialect.Unlock)
	}
}

func (m migrator) applyMissing(r sqldb.Runner) (applied, error) {
	// Read the version again, as another process may have migrated while this one waited for the lock.
	found, err := m.readApplied(r)
	if err != nil {
		return applied{}, err
	}
	for found.version < m.dialect.latest() {
		found.version++
		if err := m.apply(r, found.version); err != nil {
			return applied{}, fmt.Errorf("migrate qgen's tables to version %d: %w", found.version, err)
		}
	}

	if found.createdAt == 0 && m.db.CanReadAfterWrite() {
		return m.readApplied(r) // Version 1 is new, and the database has chosen its time.
	}
	return found, nil
}

func (m migrator) apply(r sqldb.Runner, version int) error {
	script := strings.TrimSuffix(m.dialect.scriptFor(version, r.Dialect.Now), ";\n")
	for statement := range strings.SplitSeq(script, ";\n") {
		if _, err := r.Conn.ExecContext(r.Context, statement); err != nil {
			return err
		}
	}
	return nil
}
