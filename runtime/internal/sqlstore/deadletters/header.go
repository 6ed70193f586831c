package deadletters

import (
	"database/sql"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// header returns an expression for the stored header of the row d of qgen_dead_letters.
func (t *Table) header() string {
	if t.outdated != nil {
		return "NULL"
	}
	return `(SELECT h.header FROM qgen_dead_letter_headers h WHERE h.id = d.id)`
}

// A headerScanner scans a stored header into the header of a dead letter.
type headerScanner struct{ dest *map[string]string }

func (s headerScanner) Scan(value any) error {
	var text sql.Null[[]byte]
	err := text.Scan(value)
	*s.dest = queue.WithoutStoreHeaders(queue.DecodeHeader(text.V))
	return err
}
