version: 1
package: shop
messages:
  ChargeRequested:
    key: [order_id]
    fields:
      order_id: int64
      amount: {type: int64, min: 1}
queues:
  payments:
    message: ChargeRequested
    consumer: {effect: transactional, max_retrys: 3}
