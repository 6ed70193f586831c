# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

types:
  Order:
    fields:
      id: int64
      total_price: decimal

messages:
  OrderCreated:
    key: [payload.id]
    fields:
      payload: Order
  PickRequested:
    key: [order_id]
    fields:
      order_id: int64

queues:
  order-events:
    discriminator: topic
    messages:
      orders/create: OrderCreated
    consumer: {effect: transactional, unknown_tag: ignore, max_batch_timeout: 1}
  picks:
    message: PickRequested
    consumer:
      effect: external
      max_concurrency: 1  # The warehouse takes one call at a time.
      timeout: 30s
      max_batch_timeout: 1
