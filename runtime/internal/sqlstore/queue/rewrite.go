package queue

import (
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file has the statements with which an operator's command changes messages, whether or not they are leased.

// DeleteRows deletes messages.
func (t *Table) DeleteRows(r sqldb.Runner, seqs []int64) error {
	for part := range slices.Chunk(seqs, r.Dialect.MaxList()) {
		query := t.config.Dialect.Delete + " WHERE seq IN " + sqldb.Placeholders(len(part))
		if err := r.Exec(query, r.WithFreshPlan(sqldb.Args(part)...)...); err != nil {
			return err
		}
	}
	return nil
}

// SetHeader replaces the header of a message.
func (t *Table) SetHeader(r sqldb.Runner, seq int64, header map[string]string) error {
	return execOnRows(r, t.config.Dialect.Update+" SET header = ?", []int64{seq}, EncodeHeader(driver.Route{}, header))
}

// HeaderFor returns the header that a stored message needs if it is sent again by this route.
func (r Route) HeaderFor(stored map[string]string) map[string]string {
	header := WithoutStoreHeaders(stored)
	if header == nil {
		return r.Header
	}
	maps.Copy(header, r.Header)
	return header
}
