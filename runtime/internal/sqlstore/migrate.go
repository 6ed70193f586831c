package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/brokerid"
)

// A Migration takes the tables to the next version. The first of a dialect's is version 1.
type Migration struct {
	// SQL holds statements that end in ";\n". Each must be harmless to run twice.
	SQL string
	// Oldest is the lowest version with which a program can still use the tables afterwards.
	Oldest int
}

// script returns a migration with the statement that records it.
func (d *Dialect) script(version int) string {
	m := d.Migrations[version-1]
	return m.SQL + fmt.Sprintf(`
INSERT INTO qgen_migrations (version, oldest_version, applied_at)
SELECT %d, %d, %s FROM (SELECT 1) AS one
WHERE NOT EXISTS (SELECT 1 FROM qgen_migrations WHERE version = %[1]d);
`, version, m.Oldest, d.Now)
}

// Schema returns the SQL that brings a database of any version up to date.
func (d *Dialect) Schema() string {
	var scripts []string
	for i := range d.Migrations {
		scripts = append(scripts, fmt.Sprintf("-- qgen tables, version %d\n\n%s", i+1, d.script(i+1)))
	}
	return strings.Join(scripts, "\n")
}

// migrate brings the tables up to date. If it may not, the store works with those of version 1, as
// the first release did, and says so when the runtime asks for more.
func (s *Store) migrate(ctx context.Context) error {
	var found tables
	err := s.read(ctx, func(r runner) (err error) {
		found, err = r.tables()
		return err
	})
	if err != nil {
		return err
	}
	latest := len(s.dialect.Migrations)
	var obstacle error
	switch {
	case found.version >= latest:
		obstacle = s.checkAccess(ctx)
	case s.keepSchema:
		obstacle = fmt.Errorf("qgen's tables are at version %d and this program needs %d; "+
			"migrations are switched off, so apply the SQL that Schema returns", found.version, latest)
	default:
		obstacle = s.transact(ctx, s.ownTransaction(ordinary), func(r runner) error {
			migrated, err := r.migrate()
			if err == nil {
				found = migrated
			}
			return err
		})
	}

	s.version = min(found.version, latest)
	s.brokerID = brokerid.New("sql", strconv.FormatInt(found.createdAt, 10), s.rename)
	notAllowed := s.keepSchema && found.version < latest || errors.Is(obstacle, driver.ErrMisconfigured)
	if found.version == 0 || !notAllowed {
		return obstacle
	}
	s.version, s.notMigrated = 1, driver.Mark(obstacle, errors.ErrUnsupported)
	return nil
}

// checkAccess returns an error if the user was granted the tables of version 1 only.
func (s *Store) checkAccess(ctx context.Context) error {
	if s.dialect.Cause == nil {
		return nil
	}
	return s.read(ctx, func(r runner) error {
		_, err := r.first(`SELECT 1 FROM qgen_attempts, qgen_queues, qgen_dead_letter_headers WHERE 1 = 0`, nil, new(int))
		return err
	})
}

// migrate applies the migrations that are missing, in a transaction.
func (r runner) migrate() (tables, error) {
	if r.dialect.Lock != "" {
		var locked int
		if _, err := r.first(r.dialect.Lock, nil, &locked); err != nil || locked != 1 {
			return tables{}, cmp.Or(err, errors.New("another process has been migrating qgen's tables for too long"))
		}
	}
	if r.dialect.Unlock != "" { // It fails only with its connection, which unlocks too.
		defer func() { _, _ = r.on.ExecContext(context.WithoutCancel(r.ctx), r.dialect.Unlock) }()
	}
	found, err := r.tables() // another process may have been first
	for ; err == nil && found.version < len(r.dialect.Migrations); found.version++ {
		err = r.apply(found.version + 1)
	}
	if err == nil && found.createdAt == 0 && !r.dialect.Collects { // which cannot read what it has written
		return r.tables()
	}
	return found, err
}

func (r runner) apply(version int) error {
	for statement := range strings.SplitSeq(strings.TrimSuffix(r.dialect.script(version), ";\n"), ";\n") {
		if _, err := r.on.ExecContext(r.ctx, statement); err != nil {
			return fmt.Errorf("migrate qgen's tables to version %d: %w", version, err)
		}
	}
	return nil
}

// tables is what the table of migrations says.
type tables struct {
	version int
	// createdAt is when version 1 was applied. It tells this database from others, and stays the same
	// after a failover or a restore.
	createdAt int64
}

// tables returns an error if this program is too old for the tables.
func (r runner) tables() (found tables, _ error) {
	var count, oldest int
	if _, err := r.first(r.dialect.Migrated, nil, &count); err != nil || count == 0 {
		return found, err
	}
	_, err := r.first(`SELECT COALESCE(MAX(version), 0), COALESCE(MAX(oldest_version), 0),
		COALESCE(MAX(CASE WHEN version = 1 THEN applied_at END), 0) FROM qgen_migrations`,
		nil, &found.version, &oldest, &found.createdAt)
	if known := len(r.dialect.Migrations); err == nil && oldest > known {
		err = fmt.Errorf("qgen's tables are at version %d, which needs a program that knows version %d, "+
			"and this one knows %d; upgrade github.com/qgen-go/qgen", found.version, oldest, known)
	}
	return found, err
}
