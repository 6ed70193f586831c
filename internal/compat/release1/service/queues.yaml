version: 1
package: main

defaults: {max_retries: 100, retry_delay: 1s}

types:
  Customer:
    fields:
      name: string
      email: {type: string, optional: true}

messages:
  Charge:
    key: [order_id]
    must_match: [amount, customer]
    fields:
      order_id: int64
      amount: int64
      customer: {type: Customer, optional: true}
      flaky: {type: bool, optional: true, doc: The first attempt fails.}
      fails_on: {type: string, optional: true, doc: The build whose handler always fails.}
      permanently: {type: bool, optional: true, doc: The failure on that build is permanent.}
  Receipt:
    key: [order_id]
    fields:
      order_id: int64
  Payout:
    key: [order_id]
    fields:
      order_id: int64

queues:
  payments:
    message: Charge
    consumer: {effect: transactional}
  receipts:
    message: Receipt
    consumer: {effect: external, max_concurrency: 4, rate_limit: 1000/s}
  payouts:
    message: Payout
    consumer: {effect: external, in_doubt: hold}
