# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

messages:
  OrderPlaced:
    key: [order_id]
    fields:
      order_id: int64
      item: string
  OrderPaid:
    key: [order_id]
    fields:
      order_id: int64
      cents: int64
  OrderCancelled:
    key: [order_id]
    fields:
      order_id: int64

topics:
  orders:
    discriminator: type
    messages:
      placed: OrderPlaced
      paid: OrderPaid
      cancelled: OrderCancelled

queues:
  billing:
    topic: orders
    only: [paid]  # Billing gets no copy of the other events.
    consumer:
      effect: transactional

  fulfilment:
    topic: orders
    order_by: [order_id]  # An order's events run one at a time, in the order in which they were published.
    consumer:
      effect: transactional
      max_retries: 20
      backoff: {initial: 1s}  # The default is 30s, which is too long to watch.
