package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
)

const (
	// customers is how many order keys there are, for a queue with order_by.
	customers = 1000
	// firstOrder leaves room below it for the orders of stored claims, whose keys then have the same length.
	firstOrder = 20_000_000
)

// A workload says which payments a step sends.
type workload struct {
	messages     int
	scattered    bool   // whether the order ids are spread over their range, or else rise
	note         string // replaces the usual note, with which a payment is about 200 bytes as JSON
	storedClaims int    // how many claims of earlier orders the database has at the start
}

// A scattered id is multiplied by spreadFactor modulo spreadPrime. That maps each number below the prime to a
// different one, and gives the same result in Go and in SQL.
const (
	spreadFactor = 2_654_435_761
	spreadPrime  = 4_294_967_291
)

// orderIndex returns which order a payment is for, counted from 0. The amount holds that, as the id may be scattered.
func orderIndex(p payments.Payment) int { return int(p.Amount - 1) }

// payment returns the payment for the order with an index.
func (w workload) payment(index int) payments.Payment {
	order := int64(firstOrder + index)
	id := order
	customer := order % customers
	if w.scattered {
		id = order * spreadFactor % spreadPrime
		customer = customer * spreadFactor % spreadPrime
	}
	return payments.Payment{
		OrderID:  id,
		Amount:   int64(index + 1),
		Currency: payments.CurrencyEUR,
		Customer: fmt.Sprintf("123e4567-e89b-12d3-a456-%012d", customer),
		PlacedAt: time.Unix(1_780_000_000+order, 0).UTC(),
		Note:     cmp.Or(w.note, "Two tickets for the evening show, row F, with the programme"),
	}
}

// payments returns the payments for n orders in a row, from the index first.
func (w workload) payments(first, n int) []payments.Payment {
	batch := make([]payments.Payment, n)
	for i := range batch {
		batch[i] = w.payment(first + i)
	}
	return batch
}

// orders returns the order index of each message, and how many of them differ. A tenth are duplicates, each within
// 200 messages of its original, as when a producer retries. That is close enough for the two to race.
func (w workload) orders() (indexes []int, distinct int) {
	random := rand.New(rand.NewPCG(1, 2))
	for ; len(indexes) < w.messages; distinct++ {
		indexes = append(indexes, distinct)
		if distinct%9 == 8 {
			indexes = append(indexes, distinct-random.IntN(min(distinct+1, 180)))
		}
	}
	return indexes[:w.messages], distinct
}

// fill sends the messages, and returns the number of different orders among them.
func (w workload) fill(ctx context.Context, s system) (distinct int, _ error) {
	indexes, distinct := w.orders()
	for part := range slices.Chunk(indexes, largeBatch) {
		batch := make([]payments.Payment, len(part))
		for i, index := range part {
			batch[i] = w.payment(index)
		}
		if err := s.send(ctx, batch); err != nil {
			return 0, err
		}
	}
	return distinct, nil
}
