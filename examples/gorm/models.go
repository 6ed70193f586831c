package main

import (
	"fmt"

	"gorm.io/gorm"
)

// An Order is a row of the table orders. Number has no unique index, so that a doubled write would show.
type Order struct {
	ID     int64
	Number int64
	Items  []Item
}

// An Item is a row of the table items. GORM creates it together with its Order.
type Item struct {
	ID      int64
	OrderID int64
	SKU     string
}

// An Event is a row of the table events, which is a log of what happened to orders.
type Event struct {
	ID   int64
	Text string
}

// AfterCreate is a GORM hook. GORM passes it a session on the same transaction as the order.
func (o *Order) AfterCreate(db *gorm.DB) error {
	return db.Create(&Event{Text: fmt.Sprintf("order %d was placed", o.Number)}).Error
}
