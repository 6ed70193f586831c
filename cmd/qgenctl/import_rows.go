package main

import (
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// name picks the columns by their names, if those include each of the key's fields.
func (im *importer) name(columns []string) {
	var picked []int
	for _, field := range im.maker.Fields() {
		picked = append(picked, slices.IndexFunc(columns, func(c string) bool { return strings.EqualFold(strings.TrimSpace(c), field) }))
	}
	if im.values && !slices.Contains(picked, -1) {
		im.columns = picked
	}
}

// pick returns the cells of a row that hold the key.
func (im *importer) pick(row []string) (cells []string) {
	if im.columns == nil || len(row) <= slices.Max(im.columns) {
		return row
	}
	for _, i := range im.columns {
		cells = append(cells, row[i])
	}
	return cells
}

func (im *importer) readQuery(query string) error {
	tx, err := im.db.Pool().BeginTx(im.ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // also undoes a write where ReadOnly is ignored
	rows, err := tx.QueryContext(im.ctx, query)
	if err != nil {
		return fmt.Errorf("--query: %w", err)
	}
	defer func() { _ = rows.Close() }() // Err has the last word
	columns, err := rows.Columns()
	im.name(columns)
	cells, dest, row := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range cells {
		dest[i] = &cells[i]
	}
	for n := 1; err == nil && rows.Next(); n++ {
		if err = rows.Scan(dest...); err == nil {
			for i := range cells {
				row[i] = cells[i].String // NULL is empty, which no key may be
			}
			im.add(fmt.Sprint("row ", n), row)
		}
	}
	return errors.Join(err, rows.Err())
}

func (im *importer) readFile(args []string, header bool, delimiter rune) error {
	name, file, err := im.input(args)
	if err != nil {
		return err
	}
	rows := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	rows.Comma, rows.FieldsPerRecord = delimiter, -1
	for ; im.ctx.Err() == nil; header = false {
		row, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case header && strings.Contains(strings.Join(row, ""), "\r"):
			return fmt.Errorf("%s: its lines end in a bare carriage return; save it with line feeds", name)
		case header:
			im.name(row)
		case strings.TrimSpace(strings.Join(row, "")) != "": // spreadsheets leave empty rows
			line, _ := rows.FieldPos(0)
			im.add(fmt.Sprint(name, ":", line), row)
		}
	}
	return im.ctx.Err()
}
