package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
)

const (
	batchSize = 100
	// customers is how many order keys there are, for a queue with order_by.
	customers = 1000
	// firstOrder leaves room below it for the orders of stored claims, whose keys then have the same length.
	firstOrder = 20_000_000
)

// scatter is set by the flag -scatter. It spreads the order ids over their range. Otherwise they increase.
var scatter bool

// Under -scatter, an id is multiplied by spreadFactor modulo spreadPrime. That maps each number below the prime to a
// different one, and gives the same result in Go and in SQL.
const (
	spreadFactor = 2_654_435_761
	spreadPrime  = 4_294_967_291
)

// orderIndex returns which order a payment is for, counted from 0. The amount holds that, as the id may be scattered.
func orderIndex(p payments.Payment) int { return int(p.Amount - 1) }

// payment returns the payment for an order. It is about 200 bytes as JSON.
func payment(order int64) payments.Payment {
	id := order
	customer := order % customers
	if scatter {
		id = order * spreadFactor % spreadPrime
		customer = customer * spreadFactor % spreadPrime
	}
	return payments.Payment{
		OrderID:  id,
		Amount:   order - firstOrder + 1,
		Currency: payments.CurrencyEUR,
		Customer: fmt.Sprintf("123e4567-e89b-12d3-a456-%012d", customer),
		PlacedAt: time.Unix(1_780_000_000+order, 0).UTC(),
		Note:     "Two tickets for the evening show, row F, with the programme",
	}
}

// workload returns the orders of n messages, and how many of them differ. A tenth are duplicates, each within 200
// messages of its original, as when a producer retries. That is close enough for the two to race.
func workload(n int) (orders []int64, distinct int) {
	random := rand.New(rand.NewPCG(1, 2))
	for ; len(orders) < n; distinct++ {
		order := int64(firstOrder + distinct)
		orders = append(orders, order)
		if distinct%9 == 8 {
			back := random.IntN(min(distinct+1, 180))
			orders = append(orders, order-int64(back))
		}
	}
	return orders, distinct
}

// These are the statements that every system runs. SQLite accepts the placeholder $1 too.
const (
	createCharges = `CREATE TABLE charges (order_id BIGINT NOT NULL, amount BIGINT NOT NULL, currency TEXT NOT NULL)`
	insertCharge  = `INSERT INTO charges (order_id, amount, currency) VALUES ($1, $2, $3)`

	// The other systems store a claim like qgen's in the same table, but with a constant fingerprint.
	intoClaims = `INSERT INTO qgen_processed_messages ` +
		`(scope, queue, state, token, fingerprint, message_id, lease_until, updated_at, idempotency_key) `
	claimValues = `'', 'payments', 'done', '', ` +
		`'0123456789abcdef:0123456789abcdef0123456789abcdef', 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', `
	insertClaim = intoClaims + `VALUES (` + claimValues + `$1, $1, $2) ON CONFLICT DO NOTHING`
)

func key(p payments.Payment) string { return fmt.Sprint("payments:", p.OrderID) }

// An execer runs a statement in a system's transaction, and returns how many rows it has changed.
type execer func(query string, args ...any) (int64, error)

// claimAndCharge is the handler of every system but qgen. It charges a payment if it can claim its key.
func claimAndCharge(exec execer, p payments.Payment, handled func(payments.Payment)) error {
	claimed, err := exec(insertClaim, time.Now().UnixMilli(), key(p))
	if err == nil && claimed == 1 {
		handled(p)
		_, err = exec(insertCharge, p.OrderID, p.Amount, string(p.Currency))
	}
	return err
}
