package queue

import (
	"maps"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file has the statements with which an operator's command changes messages, whether or not they are leased.

// DeleteRows deletes messages.
func (t *Table) DeleteRows(r sqldb.Runner, seqs []int64) error {
	d := &t.config.Dialect
	return d.execOnRows(r, d.Delete, seqs)
}

// SetHeader replaces the header of a message.
func (t *Table) SetHeader(r sqldb.Runner, seq int64, header map[string]string) error {
	d := &t.config.Dialect
	return d.execOnRows(r, d.Update+" SET header = ?", []int64{seq}, EncodeHeader(driver.Route{}, header))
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
