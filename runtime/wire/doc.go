// Package wire holds the formats that qgen fixes: the JSON body of a message, its key, and its
// must_match fingerprint.
//
// It is written for generated code, which lists the fields of each struct once:
//
//	func (m *LineItem) fields(c *wire.Codec) {
//		wire.Required(c, "sku", &m.SKU, wire.String().MinLength(1))
//		wire.Optional(c, "quantity", &m.Quantity, wire.Int32().Min(1))
//	}
//
// That one list drives decoding, encoding, validation and keys, so they cannot disagree.
// Applications have no need to import this package.
package wire
