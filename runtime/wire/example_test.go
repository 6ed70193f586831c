package wire_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/qgen-go/qgen/runtime/wire"
)

// Generated code declares a type, a fields method and a Message like these for each message of a spec.
type charge struct {
	OrderID int64
	Amount  int64
	Note    *string
}

func (m *charge) fields(c *wire.Codec) {
	wire.Required(c, "order_id", &m.OrderID, wire.Int64())
	wire.Required(c, "amount", &m.Amount, wire.Int64().Min(1))
	wire.Optional(c, "note", &m.Note, wire.String().MaxLength(100))
}

var (
	payments      = &wire.Queue{Name: "payments", MaxMessageSize: 127_000}
	chargeMessage = &wire.Message[charge]{
		Name:      "Charge",
		Fields:    (*charge).fields,
		Key:       []wire.Path{{"order_id"}},
		MustMatch: []wire.Path{{"amount"}},
	}
)

// receive decodes a body as a consumer does.
func receive(body []byte) (charge, wire.Identity) {
	parsed, err := payments.Parse(body)
	if err != nil {
		log.Fatal(err)
	}
	msg, identity, err := chargeMessage.Decode(parsed, "the broker's id")
	if err != nil {
		log.Fatal(err)
	}
	return msg, identity
}

func Example() {
	body, err := chargeMessage.Encode(payments, charge{OrderID: 8812, Amount: 4200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))

	msg, identity := receive(body)
	fmt.Println(identity.Key, msg.Amount)
	// Output:
	// {"order_id":8812,"amount":4200}
	// payments:8812 4200
}

func ExampleValidate() {
	err := wire.Validate(charge{OrderID: 8812}, (*charge).fields)
	fmt.Println(err)
	fmt.Println(errors.Is(err, wire.ErrInvalid))
	// Output:
	// amount: must be at least 1
	// true
}

func ExampleMessage_CheckConflict() {
	_, claim := receive([]byte(`{"order_id": 8812, "amount": 4200}`))

	for _, body := range [][]byte{
		[]byte(`{"order_id": 8812, "amount": 4200, "note": "sent again"}`),
		[]byte(`{"order_id": 8812, "amount": 9900}`),
	} {
		_, identity := receive(body)
		fmt.Println(chargeMessage.CheckConflict(payments, body, identity.Fingerprint, claim.Fingerprint))
	}
	// Output:
	// <nil>
	// the key was claimed with other values in its must_match fields (amount)
}
