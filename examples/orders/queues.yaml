# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

messages:
  OrderPlaced:
    key: [order_id]
    fields:
      order_id: int64
      item: {type: string, min_length: 1, max_length: 100}

queues:
  orders:
    message: OrderPlaced
    consumer:
      effect: transactional
      max_batch_size: 1  # This spreads even a few orders over both consumer processes.
