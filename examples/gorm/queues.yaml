# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

messages:
  OrderPlaced:
    key: [number]
    fields:
      number: int64
      skus: {type: list<string>, min_length: 1}

queues:
  orders:
    message: OrderPlaced
    consumer:
      effect: transactional

  # The same handler serves this queue, on which the messages of a batch share one transaction.
  imported-orders:
    message: OrderPlaced
    consumer:
      effect: transactional
      group_commit: true
      backoff: {initial: 100ms}  # The default is 30s, which is too long for a test.
