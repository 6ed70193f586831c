# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

types:
  Currency:
    enum: [EUR, USD]

messages:
  ChargeRequested:
    doc: An order is ready to be charged.
    key: [order_id]
    must_match: [amount, currency]
    fields:
      order_id: int64
      amount: {type: int64, min: 1, doc: In minor units.}
      currency: Currency

queues:
  payments:
    message: ChargeRequested
    consumer:
      effect: transactional
      backoff: {initial: 200ms}  # The default is 30s, which is too long for an example.
