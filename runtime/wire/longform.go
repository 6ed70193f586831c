package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
)

// A longForm is a fingerprint that can be compared across specs. Each array is the start of a SHA-256.
type longForm struct {
	paths    [4]byte  // as in the short form
	values   [10]byte // as in the short form
	written  [8]byte  // of the values as the body has them, which depends on no type
	shape    [4]byte  // of the structs' fields
	required [4]byte  // of the values without their optional fields

	// optional has a digest for each optional field, present or not. It is complete unless they
	// are too many to store.
	optional []fieldDigest
	complete bool
}

// A fieldDigest covers an optional field in each item of a list or a map. Optional fields inside it
// have digests of their own.
type fieldDigest struct{ name, values uint16 }

const (
	// The long form has no colon. The first release takes what comes before the colon for the hash
	// of the paths, and so never compares a long form with its own fingerprints.
	longPrefix = "2."
	// maxDigests keeps the long form within the 100 bytes that its column has on MySQL.
	maxDigests     = 10
	tooManyDigests = 0xFF // in the place of their number
)

func (l *longForm) hashes() [5][]byte {
	return [...][]byte{l.paths[:], l.values[:], l.written[:], l.shape[:], l.required[:]}
}

func (l *longForm) String() string {
	data := make([]byte, 0, 72)
	for _, hash := range l.hashes() {
		data = append(data, hash...)
	}
	if l.complete {
		data = append(data, byte(len(l.optional)))
	} else {
		data = append(data, tooManyDigests)
	}
	for _, d := range l.optional {
		data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, d.name), d.values)
	}
	return longPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// parseLongForm returns nil if fingerprint has another form.
func parseLongForm(fingerprint string) *longForm {
	text, isLong := strings.CutPrefix(fingerprint, longPrefix)
	if !isLong {
		return nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	l := new(longForm)
	for _, hash := range l.hashes() {
		data = data[copy(hash, data):]
	}
	if err != nil || len(data) == 0 {
		return nil
	}
	l.complete = len(data) == 1+4*int(data[0])
	for digests := data[1:]; l.complete && len(digests) > 0; digests = digests[4:] {
		d := fieldDigest{name: binary.BigEndian.Uint16(digests), values: binary.BigEndian.Uint16(digests[2:])}
		l.optional = append(l.optional, d)
	}
	return l
}

// longForm returns that of v, which c has just decoded.
func (m *Message[T]) longForm(c *Codec, v *T) *longForm {
	paths, shapes := make([]byte, 0, 128), make([]byte, 0, 128)
	values, written, required := make([]byte, 0, 256), make([]byte, 0, 256), make([]byte, 0, 256)
	var split splitter
	for _, path := range m.sortedMustMatch() {
		paths = appendPath(paths, path)
		s := m.shapeAt(path)
		if s != nil {
			digest := s.digest()
			shapes = append(shapes, digest[:]...)
		}
		if canonical := m.canonical(c, v, path); len(canonical) > 0 {
			values = appendNormal(values, canonical, 0)
			written = appendNormal(written, c.tokens, valueAt(c.tokens, path))
			required = split.appendRequired(required, canonical, 0, s, hashName(fnvOffset, string(paths)))
		}
		shapes, values = append(shapes, ';'), append(values, ';')
		written, required = append(written, ';'), append(required, ';')
	}

	l := &longForm{complete: !split.overflow}
	hashes := l.hashes()
	for i, text := range [...][]byte{paths, values, written, shapes, required} {
		sum := sha256.Sum256(text)
		copy(hashes[i], sum[:])
	}
	for i := 0; l.complete && i < len(split.names); i++ {
		sum := sha256.Sum256(split.values[i])
		l.optional = append(l.optional, fieldDigest{name: split.names[i], values: binary.BigEndian.Uint16(sum[:])})
	}
	return l
}

// A splitter takes the optional fields out of a value, and collects what each of them holds.
type splitter struct {
	names    []uint16
	values   [maxDigests][]byte
	overflow bool
}

// appendRequired is appendNormal without optional fields. The place is a hash of the names that
// lead to the value, in which the indexes of lists and the keys of maps have no part.
func (p *splitter) appendRequired(out []byte, tokens []token, at int, s *shape, place uint32) []byte {
	if s == nil {
		return appendNormal(out, tokens, at)
	}
	out = append(out, tokens[at].kind)
	if s.item != nil { // the members of a canonical map are sorted already
		for i := at + 1; i < tokens[at].next; i = tokens[i].next {
			if tokens[at].kind == '{' {
				out = appendNormal(out, tokens, i)
				i++
			}
			out = p.appendRequired(out, tokens, i, s.item, place)
		}
	}
	for _, f := range s.fields {
		if f.optional {
			p.collect(tokens, at, f, hashName(place, f.name))
			continue
		}
		value := memberOf(tokens, at, f.name)
		out = p.appendRequired(appendNormal(out, tokens, value-1), tokens, value, f.shape, hashName(place, f.name))
	}
	return append(out, ',')
}

// collect records the optional field f of an object.
func (p *splitter) collect(tokens []token, object int, f fieldShape, place uint32) {
	if p.overflow {
		return
	}
	name := uint16(place>>16 ^ place)
	i := slices.Index(p.names, name)
	if i < 0 && len(p.names) == maxDigests {
		p.overflow = true
		return
	}
	if i < 0 {
		i, p.names = len(p.names), append(p.names, name)
	}
	if value := memberOf(tokens, object, f.name); value > 0 {
		text := p.appendRequired(make([]byte, 0, 64), tokens, value, f.shape, place)
		p.values[i] = append(p.values[i], text...)
	}
	p.values[i] = append(p.values[i], ';')
}

const (
	fnvOffset = 2166136261
	fnvPrime  = 16777619
)

// hashName continues an FNV-1a hash with a name and a zero byte.
func hashName(hash uint32, name string) uint32 {
	for i := range len(name) {
		hash = (hash ^ uint32(name[i])) * fnvPrime
	}
	return hash * fnvPrime
}
