package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
)

const (
	// importBatchSize is how many keys are written at a time.
	importBatchSize = 1000
	// sampleSize is how many keys a dry run shows.
	sampleSize = 5
)

// An importCommand is the command claim import. It reads all rows before it writes any key, because a claim that
// is done cannot be taken back.
type importCommand struct {
	session *session
	flags   *pflag.FlagSet

	queue     *queueFlags
	tag       string
	query     string
	values    bool
	header    bool
	delimiter string
	scope     string
	allowNew  *bool
	dryRun    bool
}

var delimiters = map[string]rune{"comma": ',', "semicolon": ';', "tab": '\t'}

func defineClaimImport(flags *pflag.FlagSet, s *session) func([]string) error {
	c := &importCommand{session: s, flags: flags, delimiter: "comma"}
	c.queue = defineQueueFlags(flags)
	flags.StringVar(&c.tag, "tag", "", "the `TAG` of the message, on a queue that has several")
	flags.StringVar(&c.query, "query", "", "read the rows of this `SQL` from the database, in place of a file")
	flags.BoolVar(&c.values, "values", false, "a row holds the values of the key's fields, and not a whole key")
	flags.BoolVar(&c.header, "header", false, "the file's first row names its columns")
	cli.Choice(flags, &c.delimiter, "delimiter", "what separates the file's columns", "comma", "semicolon", "tab")
	flags.StringVar(&c.scope, "scope", "", "the `NAME` in the consumer's Config.Scope")
	c.allowNew = defineAllowNew(flags)
	flags.BoolVar(&c.dryRun, "dry-run", false, "check the rows, show some keys, and change nothing")
	return s.databaseCommand(flags, c.run)
}

func (c *importCommand) run(args []string) error {
	s := c.session
	fromFile := len(args) > 0
	fromQuery := c.query != ""
	if fromFile == fromQuery {
		return cli.Usagef("name either a --query, or a CSV file (- for standard input)")
	}

	q, err := c.queue.load(s.term)
	if err != nil {
		return err
	}
	format, err := q.Keys(c.tag)
	if err != nil {
		return err
	}
	if err := s.open(); err != nil {
		return err
	}
	if err := c.checkScope(); err != nil {
		return err
	}

	rows := &keyCollector{term: s.term, format: format, hasValues: c.values, fromFile: fromFile}
	if fromFile {
		err = c.readFile(args, rows)
	} else {
		err = c.readQuery(rows)
	}
	switch {
	case err != nil:
		return err
	case rows.bad > 0:
		return fmt.Errorf("nothing was imported, for %s", plural(rows.bad, "bad row"))
	case len(rows.keys) == 0:
		return errors.New("there is no row to import")
	}
	return c.importKeys(q.Wire().Name, rows.keys)
}

// checkScope returns an error if the claims would go to a scope in which no consumer seems to look them up.
func (c *importCommand) checkScope() error {
	s := c.session
	if c.flags.Changed("scope") {
		if *c.allowNew {
			return nil
		}
		return s.refuseTypoInScope(c.scope, allowNewHint)
	}

	scopes, err := s.admin.Scopes(s.ctx)
	if err == nil && len(scopes) > 0 && !slices.Contains(scopes, "") {
		return cli.Usagef("each claim in this database has a scope, such as %q; "+
			"name the consumer's with --scope, or pass --scope ''", scopes[0])
	}
	return err
}

// importKeys marks keys as done, unless this is a dry run, and prints the result.
func (c *importCommand) importKeys(queue string, keys []string) error {
	term := c.session.term
	sample := slices.Clone(keys[:min(len(keys), sampleSize)])
	slices.Sort(keys)
	keys = slices.Compact(keys)

	if c.dryRun {
		result := map[string]any{"dry_run": true, "keys": len(keys), "added": 0, "sample": sample}
		return term.printResult(result, func() {
			term.printf("Dry run. To import: %s, such as:\n", plural(len(keys), "key"))
			for _, key := range sample {
				term.printf("  %s\n", key)
			}
		})
	}

	added, err := c.writeClaims(queue, keys)
	if err != nil {
		return fmt.Errorf("%w; %s imported, and the same command does the rest", err, plural(added, "key"))
	}
	result := map[string]any{"dry_run": false, "keys": len(keys), "added": added, "sample": sample}
	return term.printResult(result, func() {
		term.printf("Imported: %d. Claimed already: %d.\n", added, len(keys)-added)
	})
}

// writeClaims returns how many of the keys had no claim before. After an error, that counts those written so far.
func (c *importCommand) writeClaims(queue string, keys []string) (added int, _ error) {
	s := c.session
	written := 0
	for part := range slices.Chunk(keys, importBatchSize) {
		n, err := s.admin.Import(s.ctx, c.scope, queue, part)
		added += n
		if err != nil {
			return added, err
		}
		written += len(part)
		s.term.progress("%d of %d…", written, len(keys))
	}
	return added, nil
}
