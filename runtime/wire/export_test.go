package wire

// ShortForm returns the fingerprint that the first release makes of a valid body.
func (m *Message[T]) ShortForm(q *Queue, body []byte) string {
	parsed, _ := q.Parse(body)
	defer parsed.codec.free()
	var v T
	m.Fields(&v, parsed.codec)
	return m.shortForm(parsed.codec, &v)
}
