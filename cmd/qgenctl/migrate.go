package main

import (
	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

var schemas = map[string]func() string{"sqlite": sqlite.Schema, "postgres": postgres.Schema, "mysql": mysql.Schema}

func defineMigrate(flags *pflag.FlagSet, s *session) func([]string) error {
	var dialect string
	cli.Choice(flags, &dialect, "print", "print the SQL for this kind of database, and connect to none",
		"sqlite", "postgres", "mysql")
	return s.databaseCommand(flags, func(args []string) error {
		if err := cli.NoArgs(args); err != nil {
			return err
		}
		if dialect == "" {
			return migrate(s)
		}
		schema := schemas[dialect]()
		return s.term.printResult(map[string]string{"sql": schema}, func() { s.term.printf("%s", schema) })
	})
}

// migrate opens the database with migrations switched on, and prints the version that its tables then have.
func migrate(s *session) error {
	if err := s.connect(true, nil); err != nil {
		return err
	}
	version := s.admin.Version()
	return s.term.printResult(map[string]int{"version": version}, func() {
		s.term.printf("qgen's tables are at version %d.\n", version)
	})
}
