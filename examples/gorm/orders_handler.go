package main

import (
	"context"

	"gorm.io/gorm"

	"github.com/qgen-go/qgen/runtime"
)

// Orders handles the queues orders and imported-orders.
type Orders struct {
	DB *gorm.DB
}

// HandleOrderPlaced creates an order and its items. They commit together with the message's claim.
func (h Orders) HandleOrderPlaced(ctx context.Context, tx runtime.Tx, msg OrderPlaced, _ runtime.Delivery) error {
	order := Order{Number: msg.Number}
	for _, sku := range msg.SKUs {
		order.Items = append(order.Items, Item{SKU: sku})
	}
	return InTx(ctx, h.DB, tx).Create(&order).Error
}
