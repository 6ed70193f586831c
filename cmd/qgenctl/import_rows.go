package main

import (
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readQuery passes the rows of --query to keys.
func (c *importCommand) readQuery(keys *keyCollector) error {
	s := c.session
	tx, err := s.db.Pool().BeginTx(s.ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // This also undoes a write on a database that ignores ReadOnly.
	rows, err := tx.QueryContext(s.ctx, c.query)
	if err != nil {
		return fmt.Errorf("--query: %w", err)
	}
	defer func() { _ = rows.Close() }() // rows.Err reports any failure.

	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	keys.setColumnNames(columns)
	for n := 1; rows.Next(); n++ {
		row, err := scanStrings(rows, len(columns))
		if err != nil {
			return err
		}
		keys.add(fmt.Sprint("row ", n), row)
	}
	return rows.Err()
}

// scanStrings reads the current row as text. NULL becomes an empty string, which no key accepts.
func scanStrings(rows *sql.Rows, columns int) ([]string, error) {
	cells := make([]sql.NullString, columns)
	dest := make([]any, columns)
	for i := range cells {
		dest[i] = &cells[i]
	}
	if err := rows.Scan(dest...); err != nil {
		return nil, err
	}

	row := make([]string, columns)
	for i, cell := range cells {
		row[i] = cell.String
	}
	return row, nil
}

// readFile passes the rows of the CSV file that args name to keys.
func (c *importCommand) readFile(args []string, keys *keyCollector) error {
	s := c.session
	name, file, err := s.openInput(args)
	if err != nil {
		return err
	}
	// A byte order mark, as a spreadsheet writes it, selects UTF-8 or UTF-16.
	rows := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	rows.Comma = delimiters[c.delimiter]
	rows.FieldsPerRecord = -1

	isHeader := c.header
	for s.ctx.Err() == nil {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}

		text := strings.Join(row, "")
		switch {
		case isHeader && strings.Contains(text, "\r"):
			return fmt.Errorf("%s: its lines end in a bare carriage return; save it with line feeds", name)
		case isHeader:
			keys.setColumnNames(row)
			isHeader = false
		case strings.TrimSpace(text) != "": // Spreadsheets leave empty rows.
			line, _ := rows.FieldPos(0)
			keys.add(fmt.Sprint(name, ":", line), row)
		}
	}
	return s.ctx.Err()
}
