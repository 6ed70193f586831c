package schema_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/schema"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

func emptyDB(t *testing.T) *sqldb.DB {
	return sqlitetest.Engine.Open(sqlitetest.Pool(t), sqlstore.SQLite().SQL)
}

// knowing returns the dialect of a program that knows the first version, and some later ones.
func knowing(later ...schema.Migration) schema.Dialect {
	d := sqlstore.SQLite().Schema
	d.Migrations = slices.Concat(d.Migrations[:1], later)
	return d
}

var addTable = schema.Migration{SQL: "CREATE TABLE IF NOT EXISTS added (n);\n", Oldest: 1}

func TestAnUpgradeKeepsTheTimeOfCreation(t *testing.T) {
	db := emptyDB(t)
	before, err := schema.Migrate(t.Context(), db, knowing())
	ok(t, err)
	equal(t, before.CreatedAt > 0, true)

	after, err := schema.Migrate(t.Context(), db, knowing(addTable))
	ok(t, err)
	equal(t, after.CreatedAt, before.CreatedAt)
	ok(t, db.ExecAll(t.Context(), sqldb.Statement{Query: "INSERT INTO added VALUES (1)"}))
}

func TestCheckAcceptsOldTablesButNotMissingOnes(t *testing.T) {
	db := emptyDB(t)
	_, err := schema.Check(t.Context(), db, knowing(addTable))
	storetest.WantError(t, err, "at version 0")

	_, err = schema.Migrate(t.Context(), db, knowing())
	ok(t, err)
	state, err := schema.Check(t.Context(), db, knowing(addTable))
	ok(t, err)
	equal(t, errors.Is(state.Outdated, errors.ErrUnsupported), true)
}

func TestAFailedMigrationChangesNothing(t *testing.T) {
	db := emptyDB(t)
	_, err := schema.Migrate(t.Context(), db, knowing(schema.Migration{SQL: "NOT SQL;\n"}))
	storetest.WantError(t, err, "to version 2")

	tables, err := sqldb.SelectStrings(t.Context(), db, "SELECT name FROM sqlite_master")
	ok(t, err)
	equal(t, len(tables), 0)
}

func TestAProgramIsRefusedOnlyIfAMigrationSaysThatItIsTooOld(t *testing.T) {
	db := emptyDB(t)
	_, err := schema.Migrate(t.Context(), db, knowing(addTable))
	ok(t, err)
	_, err = schema.Migrate(t.Context(), db, knowing())
	ok(t, err)

	_, err = schema.Migrate(t.Context(), db, knowing(addTable, schema.Migration{SQL: addTable.SQL, Oldest: 2}))
	ok(t, err)
	_, err = schema.Migrate(t.Context(), db, knowing())
	storetest.WantError(t, err, "upgrade github.com/qgen-go/qgen")
}
