package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/admin"
)

// A session is one run of a command, with the database and the files that it has opened.
//
// Package cli also defines each command's flags on a zero session, to learn their names. So a function that
// defines flags must not use the terminal, although the function that it returns may.
type session struct {
	ctx  context.Context // ends at a signal
	term *terminal

	dsn     string        // the value of --db
	db      database      // nil until open or connect has succeeded
	admin   *admin.Client // on db
	closers []func() error
}

// databaseCommand defines the flags that all commands on a database share. It returns a function that calls run, and
// then closes what the session has opened.
func (s *session) databaseCommand(flags *pflag.FlagSet, run func(args []string) error) func([]string) error {
	flags.StringVar(&s.dsn, "db", "", "the database's `URL`, DSN or path; by default $QGEN_DB")
	format := "text"
	cli.Choice(flags, &format, "format", "print for people, or for scripts", "text", "json")
	return func(args []string) error {
		s.term.format = format
		defer s.close()
		return run(args)
	}
}

func (s *session) close() {
	for _, closeOne := range s.closers {
		_ = closeOne() // An error loses nothing, as every write has been committed.
	}
}

// openInput opens the file that args name. If they name none, or "-", it returns standard input.
func (s *session) openInput(args []string) (name string, _ io.Reader, _ error) {
	if len(args) > 1 {
		return "", nil, cli.NoArgs(args[1:])
	}
	if len(args) == 0 || args[0] == "-" {
		return "<stdin>", s.term.stdin, nil
	}

	f, err := os.Open(args[0])
	if err != nil {
		return "", nil, err
	}
	s.closers = append(s.closers, f.Close)
	return args[0], f, nil
}

// hasLetter reports whether any dead letter matches f. It reads only until it finds the first.
func (s *session) hasLetter(f admin.Filter) (bool, error) {
	for _, err := range s.admin.Letters(s.ctx, f) {
		return err == nil, err
	}
	return false, nil
}
