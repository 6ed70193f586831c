version: 1
package: payments

messages:
  ChargeRequested:
    key: [order_id]
    must_match: [amount]
    fields:
      order_id: int64
      amount: {type: int64, min: 1}

queues:
  payments:
    message: ChargeRequested
    consumer:
      effect: transactional
      backoff: {initial: 50ms}
      max_batch_size: 50
