package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/qgen-go/qgen/generator"
)

// maxListedBadRows is how many bad rows are explained one by one.
const maxListedBadRows = 20

// A keyCollector turns the rows of an import into keys.
type keyCollector struct {
	term      *terminal
	format    generator.Keys
	hasValues bool // whether a row holds the values of the key's fields, and not a whole key
	fromFile  bool

	columns []int // the indexes of the columns that hold the values, or nil for all columns in their order
	keys    []string
	bad     int // how many rows gave no key
}

// setColumnNames selects the columns by their names, if each of the key's fields has a column of its name.
func (k *keyCollector) setColumnNames(names []string) {
	if !k.hasValues {
		return
	}
	var columns []int
	for _, field := range k.format.Fields() {
		isField := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), field) }
		i := slices.IndexFunc(names, isField)
		if i < 0 {
			return
		}
		columns = append(columns, i)
	}
	k.columns = columns
}

// add collects the key of a row, or reports the row as bad. The place says where the row is, such as "row 7".
func (k *keyCollector) add(place string, row []string) {
	key, err := k.keyOf(k.selectCells(row))
	if err == nil {
		k.keys = append(k.keys, key)
	} else {
		k.bad++
		if k.bad <= maxListedBadRows {
			k.term.notef("%s: %v", place, err)
		}
	}
	k.term.progress("read %d…", len(k.keys)+k.bad)
}

// selectCells returns the cells of a row that hold the key.
func (k *keyCollector) selectCells(row []string) []string {
	if k.columns == nil || len(row) <= slices.Max(k.columns) {
		return row
	}
	var cells []string
	for _, i := range k.columns {
		cells = append(cells, row[i])
	}
	return cells
}

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// keyOf returns the key for the cells of one row. It refuses what is more likely a mistake than a value, because under
// a wrong key the effect would run again.
func (k *keyCollector) keyOf(cells []string) (string, error) {
	for _, cell := range cells {
		switch {
		case strings.ContainsFunc(cell, unicode.IsControl) || cell != strings.TrimSpace(cell):
			return "", fmt.Errorf("%.80q holds a control character (for tabs, pass --delimiter tab), "+
				"or starts or ends in a space", cell)
		case k.fromFile && len(cells) == 1 && strings.Contains(cell, ";"):
			return "", fmt.Errorf("%.80q holds a semicolon; pass --delimiter semicolon, "+
				"or if it is part of a value, use --query", cell)
		}
	}
	if k.hasValues {
		return k.format.Make(cells)
	}

	values, err := k.format.Split(cells[0])
	switch {
	case len(cells) != 1:
		err = fmt.Errorf("the row has %d columns, and a key is one", len(cells))
	case slices.ContainsFunc(values, percentEscape.MatchString):
		err = fmt.Errorf("%.80q may be escaped already, or not", cells[0])
	}
	if err != nil {
		return "", fmt.Errorf("%w; for the values of its fields, pass --values", err)
	}
	return k.format.Make(values)
}
