package claims

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file holds the changes that an operator makes to claims.

const (
	// insertByOperator starts a statement that inserts done claims for which no handler has run.
	insertByOperator = `INSERT INTO qgen_processed_messages
		(scope, idempotency_key, queue, message_id, state, token, fingerprint, lease_until, updated_at) `
	// doneByOperator are the values of the last five columns of insertByOperator.
	doneByOperator = `'done', '', '', {now}, {now}`
)

// Import inserts a done claim for each of the keys that has no claim, and returns how many it
// inserted. After an error, it returns how many it is sure of.
func (t *Table) Import(ctx context.Context, scope, queue string, keys []string) (added int, _ error) {
	distinctKeys := slices.Compact(slices.Sorted(slices.Values(keys)))
	for chunk := range slices.Chunk(distinctKeys, sqldb.ShortList) {
		n, err := t.importChunk(ctx, scope, queue, chunk)
		if err != nil {
			return added, err
		}
		added += n
	}
	return added, nil
}

func (t *Table) importChunk(ctx context.Context, scope, queue string, keys []string) (added int, _ error) {
	missing, err := t.unclaimed(ctx, scope, keys)
	if err != nil {
		return 0, err
	}
	added = len(missing)

	// This takes a loop, because MySQL skips a whole statement if a consumer has just claimed one of its keys.
	for len(missing) > 0 {
		if err := t.db.ExecAll(ctx, importStatements(scope, queue, missing)...); err != nil {
			return 0, err
		}
		missing, err = t.unclaimed(ctx, scope, missing)
		if err != nil {
			return 0, err
		}
	}
	return added, nil
}

// unclaimed returns the keys that have no claim. It reuses the memory of keys.
func (t *Table) unclaimed(ctx context.Context, scope string, keys []string) ([]string, error) {
	query := `SELECT idempotency_key FROM qgen_processed_messages` + whereKeyIn + sqldb.Placeholders(len(keys))
	args := append([]any{scope}, sqldb.Args(keys)...)
	claimed, err := sqldb.SelectStrings(ctx, t.db, query, args...)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(claimed, key) }), nil
}

func importStatements(scope, queue string, keys []string) []sqldb.Statement {
	const (
		row        = `(?, ?, ?, '', ` + doneByOperator + `)`
		argsPerRow = 3
	)
	var statements []sqldb.Statement
	for chunk := range slices.Chunk(keys, sqldb.ShortList/argsPerRow) {
		s := sqldb.Statement{Query: insertByOperator + `VALUES ` + sqldb.Rows(row, len(chunk)) + ` {if new}`}
		for _, key := range chunk {
			s.Args = append(s.Args, scope, key, queue)
		}
		statements = append(statements, s)
	}
	return statements
}

// whereRunningForLetter chooses a running claim, but only while the dead letter with a given id is open.
// So a verdict does nothing if a second operator has closed the letter first.
const whereRunningForLetter = whereRunning +
	` AND EXISTS (SELECT 1 FROM qgen_dead_letters WHERE id = ? AND open_as IS NOT NULL)`

// EffectHappened returns the statements that make the key of an open dead letter done.
func EffectHappened(letterID, scope, key string) []sqldb.Statement {
	const (
		insert = insertByOperator + `SELECT scope, idempotency_key, queue, message_id, ` + doneByOperator +
			` FROM qgen_dead_letters WHERE id = ? AND open_as IS NOT NULL {if new}`
		update = `UPDATE qgen_processed_messages
			SET state = 'done', token = '', lease_until = {now}, updated_at = {now}` + whereRunningForLetter
	)
	return []sqldb.Statement{
		{Query: insert, Args: []any{letterID}},
		{Query: update, Args: []any{scope, key, letterID}},
	}
}

// EffectDidNotHappen returns the statements that delete the expired claim of an open dead letter. They
// keep a claim that is younger than the letter: that is of a later run, about which nothing is known.
func EffectDidNotHappen(letterID, scope, key string, failedAt time.Time) []sqldb.Statement {
	const query = deleteClaim + whereRunningForLetter + ` AND lease_until <= {now} AND updated_at <= ?`
	return []sqldb.Statement{{Query: query, Args: []any{scope, key, letterID, failedAt.UnixMilli()}}}
}
