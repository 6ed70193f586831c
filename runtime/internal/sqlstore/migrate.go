package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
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

func (s *Store) migrate(ctx context.Context) error {
	var version int
	err := s.read(ctx, func(r runner) (err error) {
		version, err = r.version()
		return err
	})
	latest := len(s.dialect.Migrations)
	switch {
	case err != nil || version >= latest:
		return err
	case s.keepSchema:
		return fmt.Errorf("qgen's tables are at version %d and this program needs %d; migrations are switched off, so apply the SQL that Schema returns", version, latest)
	}
	return s.transact(ctx, ordinary, s.dialect.BeginOwn, func(r runner, _ *sqlx.Conn) error {
		if s.dialect.Lock != "" {
			var locked int
			if _, err := r.first(s.dialect.Lock, nil, &locked); err != nil || locked != 1 {
				return cmp.Or(err, errors.New("another process has been migrating qgen's tables for too long"))
			}
		}
		if s.dialect.Unlock != "" {
			defer func() { _, _ = r.on.ExecContext(context.WithoutCancel(ctx), s.dialect.Unlock) }() // fails only with its connection, which unlocks too
		}
		version, err := r.version() // another process may have been first
		for ; err == nil && version < latest; version++ {
			err = r.apply(version + 1)
		}
		return err
	})
}

func (r runner) apply(version int) error {
	for statement := range strings.SplitSeq(strings.TrimSuffix(r.dialect.script(version), ";\n"), ";\n") {
		if _, err := r.on.ExecContext(r.ctx, statement); err != nil {
			return fmt.Errorf("migrate qgen's tables to version %d: %w", version, err)
		}
	}
	return nil
}

// version returns that of the tables, or an error if this program is too old for them.
func (r runner) version() (int, error) {
	var tables, version, oldest int
	if _, err := r.first(r.dialect.Migrated, nil, &tables); err != nil || tables == 0 {
		return 0, err
	}
	_, err := r.first(`SELECT COALESCE(MAX(version), 0), COALESCE(MAX(oldest_version), 0) FROM qgen_migrations`, nil, &version, &oldest)
	if known := len(r.dialect.Migrations); err == nil && oldest > known {
		err = fmt.Errorf("qgen's tables are at version %d, which needs a program that knows version %d, and this one knows %d; upgrade github.com/qgen-go/qgen", version, oldest, known)
	}
	return version, err
}
