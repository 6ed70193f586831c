version: 1
package: payments

defaults:
  max_batch_size: 100
  backoff: {initial: 10ms}

types:
  Currency:
    enum: [EUR, USD, NOK]

messages:
  Payment:
    key: [order_id]
    must_match: [amount, currency]
    fields:
      order_id: int64
      amount: {type: int64, min: 1}
      currency: Currency
      customer: uuid
      placed_at: timestamp
      note: {type: string, max_length: 100000}

queues:
  payments:
    message: Payment
    consumer: {effect: transactional}
  grouped:
    message: Payment
    consumer: {effect: transactional, group_commit: true}
  grouped-1000:
    message: Payment
    consumer: {effect: transactional, group_commit: true, max_batch_size: 1000}
  batched:
    message: Payment
    consumer: {effect: transactional, batch: true, max_batch_size: 1000}
  ordered:
    message: Payment
    order_by: [customer]
    consumer: {effect: transactional}
  ordered-grouped:
    message: Payment
    order_by: [customer]
    consumer: {effect: transactional, group_commit: true}
