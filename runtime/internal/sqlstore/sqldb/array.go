package sqldb

import "strconv"

// An Array builds the literal of a PostgreSQL array. Every driver can pass that, as it is a string.
// The zero value is an empty array.
type Array struct {
	elements []byte // each with a comma before it
}

// AddText adds an element to an array of text.
func (a *Array) AddText(element string) {
	a.elements = append(a.elements, ',', '"')
	for i := range len(element) {
		if element[i] == '"' || element[i] == '\\' {
			a.elements = append(a.elements, '\\')
		}
		a.elements = append(a.elements, element[i])
	}
	a.elements = append(a.elements, '"')
}

// AddInt adds an element to an array of integers.
func (a *Array) AddInt(element int64) {
	a.elements = strconv.AppendInt(append(a.elements, ','), element, 10)
}

// Literal returns the array as the argument of a statement.
func (a *Array) Literal() string {
	if len(a.elements) == 0 {
		return "{}"
	}
	return "{" + string(a.elements[1:]) + "}"
}
