version: 1
package: events

defaults:
  max_retries: 20 # A kill can cost a message three attempts, and must not make a dead letter by chance.
  backoff: {initial: 50ms, max: 200ms}
  max_batch_size: 50

messages:
  OrderChanged:
    key: [order_id, step]
    fields:
      order_id: int64
      step: int64 # counts the events of an order, from 0

topics:
  orders:
    message: OrderChanged

queues:
  billing:
    topic: orders
    order_by: [order_id]
    consumer: {effect: transactional}
  fulfilment:
    topic: orders
    order_by: [order_id]
    consumer: {effect: transactional, group_commit: true}
