package wire

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
)

// Conflict reports whether two fingerprints cover the same fields and differ in a value.
// It can take a change to the spec for such a difference, which [Message.CheckConflict] does not.
func Conflict(a, b string) bool { return compare(a, b) != agree }

// CheckConflict returns an error if a body differs in its must_match fields from the message that
// claimed its key. The fingerprint own is that of the body, and stored is that of the claim, which
// may have been made under a spec whose structs have other optional fields.
func (m *Message[T]) CheckConflict(q *Queue, body []byte, own, stored string) error {
	switch verdict := compare(own, stored); {
	case verdict == agree:
		return nil
	case verdict == undecided && m.fitsUnderAnotherSpec(q, body, stored):
		return nil
	}
	var names []string
	for _, path := range m.sortedMustMatch() {
		names = append(names, path.describe())
	}
	return fmt.Errorf("the key was claimed with other values in its must_match fields (%s)", strings.Join(names, ", "))
}

// A verdict is what two fingerprints say without a body.
type verdict int

const (
	agree     verdict = iota // the values are equal, or are those of other fields
	disagree                 // a field that both specs have differs
	undecided                // either the values or the specs differ
)

func compare(a, b string) verdict {
	if a == b || a == "" || b == "" {
		return agree
	}
	longA, longB := parseLongForm(a), parseLongForm(b)
	switch {
	case longA != nil && longB != nil:
		return longA.compare(longB)
	case longA != nil:
		return longA.compareShort(b)
	case longB != nil:
		return longB.compareShort(a)
	}
	aPaths, _, _ := strings.Cut(a, ":")
	bPaths, _, _ := strings.Cut(b, ":")
	if aPaths != bPaths {
		return agree
	}
	return undecided
}

func (l *longForm) compareShort(short string) verdict {
	paths, values := parseShortForm(short)
	if !bytes.HasPrefix(paths, l.paths[:]) || bytes.HasPrefix(values, l.values[:]) {
		return agree
	}
	return undecided
}

func (l *longForm) compare(other *longForm) verdict {
	switch {
	case l.paths != other.paths, l.values == other.values, l.written == other.written:
		return agree
	case l.shape == other.shape:
		return disagree
	case l.required != other.required, !l.complete, !other.complete:
		return undecided
	}
	for _, ours := range l.optional {
		for _, theirs := range other.optional {
			if ours.name == theirs.name && ours.values != theirs.values {
				return disagree
			}
		}
	}
	return agree
}

// parseShortForm returns the two hashes of a fingerprint, or nothing if it has another form.
func parseShortForm(fingerprint string) (paths, values []byte) {
	pathsText, valuesText, _ := strings.Cut(fingerprint, ":")
	paths, pathsErr := hex.DecodeString(pathsText)
	values, valuesErr := hex.DecodeString(valuesText)
	if pathsErr != nil || valuesErr != nil || len(values) != valuesHashSize {
		return nil, nil
	}
	return paths, values
}

// fitsUnderAnotherSpec reports whether a program with a slightly different spec would have made the
// stored fingerprint from body.
func (m *Message[T]) fitsUnderAnotherSpec(q *Queue, body []byte, stored string) bool {
	parsed, err := q.Parse(body)
	if err != nil {
		return false
	}
	c := parsed.codec
	defer c.free()
	var v T
	m.Fields(&v, c)
	if c.err != nil {
		return false
	}
	_, want := parseShortForm(stored)
	if long := parseLongForm(stored); long != nil {
		// Our own fingerprint may have had the short form, which says less.
		if verdict := m.longForm(c, &v).compare(long); verdict != undecided {
			return verdict == agree
		}
		want = long.values[:]
	}
	r := readings{body: c.tokens, choiceIndex: map[choiceID]int{}}
	for i, path := range m.sortedMustMatch() {
		r.addField(i, valueAt(c.tokens, path), m.canonical(c, &v, path), m.shapeAt(path))
	}
	return len(want) > 0 && r.search(want)
}
