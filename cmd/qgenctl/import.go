package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/generator"
)

// An importer turns a team's rows into keys. It reads them all before it writes one: a claim that
// is done cannot be taken back.
type importer struct {
	*session
	maker            generator.Keys
	values, fromFile bool

	columns []int // that hold the values; nil for all
	keys    []string
	bad     int
}

func defineClaimImport(flags *pflag.FlagSet, s *session) func([]string) error {
	im := importer{session: s}
	loadQueue := defineQueue(flags, s)
	tag := flags.String("tag", "", "the `TAG` of the message, on a queue that has several")
	query := flags.String("query", "", "read the rows of this `SQL` from the database, in place of a file")
	flags.BoolVar(&im.values, "values", false, "a row holds the values of the key's fields, and not a whole key")
	header := flags.Bool("header", false, "the file's first row names its columns")
	delimiters, delimiter := map[string]rune{"comma": ',', "semicolon": ';', "tab": '\t'}, "comma"
	cli.Choice(flags, &delimiter, "delimiter", "what parts the file's columns", "comma", "semicolon", "tab")
	scope := flags.String("scope", "", "the `NAME` in the consumer's Config.Scope")
	allowNew := defineAllowNew(flags)
	dryRun := flags.Bool("dry-run", false, "check the rows, show some keys, and change nothing")
	return s.connected(flags, func(args []string) error {
		if (*query == "") == (len(args) == 0) {
			return cli.Usagef("name either a --query, or a CSV file (- for standard input)")
		}
		q, err := loadQueue()
		if err != nil {
			return err
		}
		if im.maker, err = q.Keys(*tag); err != nil {
			return err
		}
		if err := s.open(); err != nil {
			return err
		}
		if !flags.Changed("scope") {
			err = im.checkScope()
		} else if !*allowNew {
			err = s.refuseTypoInScope(*scope, allowNewHint)
		}
		if err != nil {
			return err
		}
		if im.fromFile = *query == ""; !im.fromFile {
			err = im.readQuery(*query)
		} else {
			err = im.readFile(args, *header, delimiters[delimiter])
		}
		if err == nil && im.bad > 0 {
			err = fmt.Errorf("nothing was imported, for %s", count(im.bad, "bad row"))
		}
		if err == nil && len(im.keys) == 0 {
			err = errors.New("there is no row to import")
		}
		if err != nil {
			return err
		}
		return im.write(*scope, q.Wire().Name, *dryRun)
	})
}

// checkScope keeps claims from going where no consumer will look for them.
func (im *importer) checkScope() error {
	scopes, err := im.admin.Scopes(im.ctx)
	if err == nil && len(scopes) > 0 && !slices.Contains(scopes, "") {
		return cli.Usagef("each claim in this database has a scope, such as %q; name the consumer's with --scope, or pass --scope ''", scopes[0])
	}
	return err
}

func (im *importer) add(place string, row []string) {
	if key, err := im.key(im.pick(row)); err == nil {
		im.keys = append(im.keys, key)
	} else if im.bad++; im.bad <= 20 {
		im.notef("%s: %v", place, err)
	}
	im.progress("read %d…", len(im.keys)+im.bad)
}

var escaped = regexp.MustCompile(`%[0-9A-F]{2}`)

// key refuses what is more likely a mistake than a value: under a wrong key, the effect would run again.
func (im *importer) key(row []string) (string, error) {
	for _, cell := range row {
		switch {
		case strings.ContainsFunc(cell, unicode.IsControl) || cell != strings.TrimSpace(cell):
			return "", fmt.Errorf("%.80q holds a control character (for tabs, pass --delimiter tab), or starts or ends in a space", cell)
		case im.fromFile && len(row) == 1 && strings.Contains(cell, ";"):
			return "", fmt.Errorf("%.80q holds a semicolon; pass --delimiter semicolon, or if it is part of a value, use --query", cell)
		}
	}
	if im.values {
		return im.maker.Make(row)
	}
	values, err := im.maker.Split(row[0])
	switch {
	case len(row) != 1:
		err = fmt.Errorf("the row has %d columns, and a key is one", len(row))
	case escaped.MatchString(strings.Join(values, " ")):
		err = fmt.Errorf("%.80q may be escaped already, or not", row[0])
	}
	if err != nil {
		return "", fmt.Errorf("%w; for the values of its fields, pass --values", err)
	}
	return im.maker.Make(values)
}

func (im *importer) write(scope, queue string, dryRun bool) error {
	sample := append([]string{}, im.keys[:min(len(im.keys), 5)]...)
	slices.Sort(im.keys)
	keys := slices.Compact(im.keys)
	added := 0
	for done := 0; done < len(keys) && !dryRun; {
		part := keys[done:min(done+1000, len(keys))]
		n, err := im.admin.Import(im.ctx, scope, queue, part)
		if added, done = added+n, done+len(part); err != nil {
			return fmt.Errorf("%w; %s imported, and the same command does the rest", err, count(added, "key"))
		}
		im.progress("%d of %d…", done, len(keys))
	}
	return im.result(map[string]any{"dry_run": dryRun, "keys": len(keys), "added": added, "sample": sample}, func() {
		if !dryRun {
			im.printf("Imported: %d. Claimed already: %d.\n", added, len(keys)-added)
			return
		}
		im.printf("Dry run. To import: %s, such as:\n", count(len(keys), "key"))
		for _, key := range sample {
			im.printf("  %s\n", key)
		}
	})
}
