package sqltext_test

import (
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

var (
	postgres = sqltext.PostgreSQL
	mysql    = withBackslashes(sqltext.MySQL)
	sqlite   = sqltext.SQLite
)

func withBackslashes(syntax sqltext.Syntax) sqltext.Syntax {
	syntax.Backslashes = true
	return syntax
}

// What ends a transaction is tested on the servers, in package faults.
func TestWhatChangesASession(t *testing.T) {
	for _, tc := range []struct {
		syntax  sqltext.Syntax
		query   string
		changes bool
	}{
		{postgres, "SET LOCAL search_path TO a", false},
		{postgres, "SELECT 1; set search_path TO a", true},
		{postgres, "SELECT set_config('app.tenant', lower($1), true)", false},
		{postgres, "SELECT Set_Config('app.tenant', $1, $2)", true},
		{postgres, "SELECT 'set_config', pg_advisory_xact_lock(1)", false},
		{postgres, "SELECT 1 INTO TEMP t", true},
		{postgres, "INSERT INTO temp VALUES (1)", false},
		{postgres, "LISTEN a", true},
		{mysql, "SET LOCAL sql_mode = ''", true},
		{mysql, "SELECT @n := 1", true},
		{mysql, "UPDATE t SET mail = 'a@b' # SET @x", false},
		{sqlite, "PRAGMA defer_foreign_keys = ON", false},
		{sqlite, "PRAGMA table_info(t)", false},
		{sqlite, "PRAGMA query_only(1)", true},
		{sqlite, "CREATE TABLE IF NOT EXISTS t (n)", false},
		{sqlite, "CREATE TABLE temp.t (n)", true},
	} {
		if got := tc.syntax.Summarize(tc.query).ChangesSession; got != tc.changes {
			t.Errorf("%s: got %v", tc.query, got)
		}
	}
}

func FuzzTokensAreTheWholeQuery(f *testing.F) {
	for _, seed := range []string{"", "E'", `'\`, "$a$", "$", "/*!", "/*/", "--", "[", "set_config", "a$ ?12 #"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		for _, syntax := range []sqltext.Syntax{postgres, mysql, sqlite} {
			var joined strings.Builder
			for _, token := range syntax.Tokens(query) {
				joined.WriteString(token)
			}
			if joined.String() != query {
				t.Errorf("%+v: got %q", syntax, joined.String())
			}
			syntax.Summarize(query)
		}
	})
}
