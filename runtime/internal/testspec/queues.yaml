version: 1
package: testspec

messages:
  Order:
    key: [id]
    must_match: [note]
    fields:
      id: int64
      note: {type: string, optional: true}
  Tick:
    key: [$id]
    fields: {}
  Event:                 # step numbers the events of an order
    key: [order, step]
    fields:
      order: int64
      step: int64
  Refund:
    key: [order, step]
    fields:
      order: int64
      step: int64
  Product:
    key: [update]
    fields:
      update: int64
      product: int64
      version: int64

topics:
  events:
    discriminator: type
    messages: {event: Event, refund: Refund}

queues:
  charges:
    message: Order
    consumer: {effect: transactional}
  grouped:
    message: Order
    consumer: {effect: transactional, group_commit: true, max_batch_size: 100}
  batched:
    message: Order
    consumer: {effect: transactional, batch: true, max_batch_size: 110, breaker: {failures: 5, pause: 10s}}
  once:
    message: Order
    consumer: {effect: transactional, max_retries: 0}
  emails:
    message: Order
    consumer: {effect: external}
  payouts:
    message: Order
    consumer: {effect: external, in_doubt: hold}
  ticks:
    message: Tick
    consumer: {effect: external, rate_limit: 1/h, max_concurrency: 1}
  ledger:
    topic: events
    order_by: [order]
    consumer: {effect: transactional}
  refunds:
    topic: events
    only: [refund]
    consumer: {effect: transactional}
  ordered:
    message: Event
    order_by: [order]
    consumer: {effect: transactional}
  ordered-grouped:
    message: Event
    order_by: [order]
    consumer: {effect: transactional, group_commit: true, max_batch_size: 100}
  ordered-batched:
    message: Event
    order_by: [order]
    consumer: {effect: transactional, batch: true}
  ordered-calls:
    message: Event
    order_by: [order]
    consumer: {effect: external}
  ordered-continue:
    message: Event
    order_by: [order]
    consumer: {effect: transactional, after_dead_letter: continue}
  products:
    message: Product
    consumer:
      effect: transactional
      newest_wins: {by: [product], version: version}
  products-grouped:
    message: Product
    consumer:
      effect: transactional
      group_commit: true
      max_batch_size: 100
      newest_wins: {by: [product], version: version}
