version: 1
package: main
messages:
  Charge:
    key: [order_id]
    must_match: [amount]
    fields:
      order_id: int64
      amount: int64
      act: {type: string, optional: true, doc: What the handler does beside its work.}
  Tick: {key: [$id], fields: {}}
queues:
  payments:
    message: Charge
    consumer: {effect: transactional, timeout: 10s, keep_claims: 30d}
  emails:
    message: Charge
    consumer: {effect: external, in_doubt: hold}
  ticks:
    message: Tick
    consumer: {effect: transactional}
  once:
    message: Charge
    consumer: {effect: transactional, max_retries: 0}
  hourly:
    message: Charge
    consumer: {effect: transactional, rate_limit: 1/h}
  single:
    message: Charge
    consumer: {effect: transactional, max_concurrency: 1}
