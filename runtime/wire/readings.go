package wire

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// A reading is the text that some spec makes of a body's must_match values, for its hash.
// The type readings holds those of our own spec and of similar ones, as one text with spans that a
// reading may leave out. Each span depends on a choice, such as "the other spec lacks this field".
// Our own reading makes no choice.
type readings struct {
	body      []token
	canonical []token // of the field that is being added

	text        []byte
	spans       []span // by start, and an outer one before those inside it
	choices     []choice
	choiceIndex map[choiceID]int
}

type span struct {
	start, end int
	choice     int
	ifChosen   bool // whether a reading has the span if it makes the choice, or if it does not
}

// A choiceID is the same for each item of a list, as a field is added to all of them at once.
type choiceID struct {
	owner   *shape // the struct that has the member; nil for a must_match field itself
	parent  int    // inside an unknown member, 1 + the index of the choice for what holds this one
	name    string
	differs difference
}

// A difference is one way in which another spec can treat a member.
type difference int

const (
	lacksOptional difference = iota // it has no such field, which is optional in ours
	declares                        // it has a field for a member that ours does not know
	keepsSpelling                   // its type has no canonical form, as a string has none and a uuid has
	lacksOther                      // it lacks a required field, or a member of an unknown member
	keepsNull                       // a member of an unknown member is null, and is part of a json value
)

type choice struct {
	id       choiceID
	position int // among the members of its owner
}

func (r *readings) choice(id choiceID, position int) int {
	index, known := r.choiceIndex[id]
	if !known {
		index = len(r.choices)
		r.choiceIndex[id] = index
		r.choices = append(r.choices, choice{id, position})
	}
	return index
}

// addSpan makes a span of the text that add appends.
func (r *readings) addSpan(choice int, ifChosen bool, add func()) {
	i := len(r.spans)
	r.spans = append(r.spans, span{start: len(r.text), choice: choice, ifChosen: ifChosen})
	add()
	r.spans[i].end = len(r.text)
}

// addField adds the nth must_match field, which is the token at of the body.
func (r *readings) addField(n, at int, canonical []token, s *shape) {
	if len(canonical) > 0 {
		r.canonical = canonical
		r.addKnown(at, 0, s, choiceID{name: strconv.Itoa(n)})
	}
	r.text = append(r.text, ';')
}

// addKnown adds a value that our spec declares. It is the token at of the body, and the token twin
// among the canonical ones.
func (r *readings) addKnown(at, twin int, s *shape, field choiceID) {
	if s == nil {
		r.addSpellings(appendNormal(nil, r.canonical, twin), at, field)
		return
	}
	kind := r.body[at].kind
	r.text = append(r.text, kind)
	switch {
	case s.item == nil:
		r.addMembers(at, twin, s)
	case kind == '[':
		for i, j := at+1, twin+1; i < r.body[at].next; i, j = r.body[i].next, r.canonical[j].next {
			r.addKnown(i, j, s.item, field)
		}
	default:
		j := twin + 1 // the members of a canonical map are sorted
		for _, i := range sortedNames(r.body, at) {
			r.text = appendNormal(r.text, r.body, i)
			r.addKnown(i+1, j+1, s.item, field)
			j = r.canonical[j+1].next
		}
	}
	r.text = append(r.text, ',')
}

func (r *readings) addMembers(at, twin int, s *shape) {
	for _, i := range sortedNames(r.body, at) {
		if r.body[i+1].kind == 'n' {
			continue // no spec tells it from an absent member
		}
		id := choiceID{owner: s, name: string(r.body[i].text), differs: declares}
		f := s.field(id.name)
		if f == nil {
			choice := r.choice(id, i)
			r.addSpan(choice, true, func() { r.addUnknownMember(i, choice) })
			continue
		}
		id.differs = lacksOther
		if f.optional {
			id.differs = lacksOptional
		}
		r.addSpan(r.choice(id, f.position), false, func() {
			r.text = appendNormal(r.text, r.body, i)
			r.addKnown(i+1, memberOf(r.canonical, twin, id.name), f.shape, id)
		})
	}
}

func (r *readings) addUnknownMember(name, choice int) {
	r.text = appendNormal(r.text, r.body, name)
	r.addUnknown(name+1, choice)
}

// addUnknown adds a value whose type only the other spec knows. It belongs to the choice parent.
func (r *readings) addUnknown(at, parent int) {
	t := r.body[at]
	if !isContainer(t) {
		t.text = guessCanonical(t)
		r.addSpellings(appendNormal(nil, []token{t}, 0), at, choiceID{parent: parent + 1})
		return
	}
	r.text = append(r.text, t.kind)
	if t.kind == '[' {
		for i := at + 1; i < t.next; i = r.body[i].next {
			r.addUnknown(i, parent)
		}
	} else {
		for _, i := range sortedNames(r.body, at) {
			id := choiceID{parent: parent + 1, name: string(r.body[i].text), differs: lacksOther}
			null := r.body[i+1].kind == 'n'
			if null {
				id.name, id.differs = "", keepsNull // a json value keeps all of its nulls
			}
			choice := r.choice(id, i)
			r.addSpan(choice, null, func() { r.addUnknownMember(i, choice) })
		}
	}
	r.text = append(r.text, ',')
}

// addSpellings adds a canonical value and, if the token at of the body is spelled otherwise, that too.
func (r *readings) addSpellings(canonical []byte, at int, id choiceID) {
	written := appendNormal(nil, r.body, at)
	if bytes.Equal(canonical, written) {
		r.text = append(r.text, canonical...)
		return
	}
	id.differs = keepsSpelling
	choice := r.choice(id, at)
	r.addSpan(choice, false, func() { r.text = append(r.text, canonical...) })
	r.addSpan(choice, true, func() { r.text = append(r.text, written...) })
}

// guessCanonical returns the canonical text of a scalar, under the type that it looks like.
func guessCanonical(t token) []byte {
	s := string(t.text)
	if t.kind == '0' {
		_, notInteger := strconv.ParseInt(s, 10, 64)
		if f, err := strconv.ParseFloat(s, 64); notInteger != nil && err == nil {
			return strconv.AppendFloat(nil, f, 'e', -1, 64)
		}
		return t.text
	}
	if instant, ok := parseTimestamp(s); ok {
		return instant.UTC().AppendFormat(nil, time.RFC3339Nano)
	}
	switch {
	case isDecimal(s):
		return []byte(canonicalDecimal(s))
	case hasShape(s, uuidShape):
		return []byte(strings.ToLower(s))
	}
	return t.text
}
