// Package wire implements the formats that qgen fixes: the JSON body of a message, its key, the
// fingerprint of its must_match fields, its order key, and its entity and version under newest_wins.
// docs/formats.md specifies them.
//
// It is written for generated code, and applications have no need to import it. Generated code lists
// the fields of each struct once:
//
//	func (m *LineItem) fields(c *wire.Codec) {
//		wire.Required(c, "sku", &m.SKU, wire.String().MinLength(1))
//		wire.Optional(c, "quantity", &m.Quantity, wire.Int32().Min(1))
//	}
//
// That one list drives decoding, encoding, validation and keys, so they cannot disagree. The [Codec]
// knows which of these jobs is being done, and each [Type] does its part for one value.
//
// A producer calls [Message.Encode]. A consumer calls [Queue.Parse] to read a body's tag, then
// [Message.Decode], and [Message.CheckConflict] if the message's key is already claimed.
package wire
