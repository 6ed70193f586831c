# The reference spec for events between services: topics, order_by and newest_wins.
version: 1
package: events

types:
  Region: {enum: [north, south]}
  Place:
    fields:
      region: Region
      shelf: string

messages:
  OrderPlaced:
    key: [order_id]
    fields:
      order_id: int64
      total: decimal
  OrderPaid:
    key: [order_id]
    key_format: '{$queue}:paid-{order_id}'   # without {$queue}, only one subscriber would handle it
    fields:
      order_id: int64
  OrderClosed:
    key: [order_id]
    fields:
      type: string                           # a message with several tags says which it has
      order_id: int64
  ProductUpdated:
    key: [webhook_id]
    fields:
      webhook_id: string
      product_id: int64
      updated_at: timestamp
  StockCounted:
    key: [count_id]
    fields:
      count_id: uuid
      place: Place

topics:
  orders:
    doc: What happens to an order.
    discriminator: type
    messages:
      placed: OrderPlaced
      paid: OrderPaid
      cancelled: OrderClosed
      delivered: OrderClosed
  products:
    message: ProductUpdated
    max_message_size: 1000

queues:
  billing:
    doc: Charges and refunds.
    topic: orders
    only: [placed, cancelled]                # by default, every tag
    consumer: {effect: external}
  fulfilment:
    topic: orders
    order_by: [order_id]
    consumer:
      effect: transactional
      after_dead_letter: block               # the default
  analytics:                                 # a program in another language reads it
    topic: orders
    only: [paid]
  catalogue:
    topic: products
    consumer:
      effect: transactional
      newest_wins: {by: [product_id], version: updated_at}
  stock:
    message: StockCounted
    order_by: [place.region, place.shelf]
    consumer:
      effect: transactional
      after_dead_letter: continue
