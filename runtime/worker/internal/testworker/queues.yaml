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
  Product:
    key: [update]
    fields:
      update: int64
      product: int64
      version: int64
      act: {type: string, optional: true, doc: What the handler does beside its work.}
  YearEnd: {key: [at], fields: {at: timestamp}}
topics:
  sales: {message: Charge}
  steps: {message: Charge}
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
  guarded:
    message: Charge
    consumer:
      effect: transactional
      breaker: {failures: 2, pause: 1m}
  hourly:
    message: Charge
    consumer: {effect: transactional, rate_limit: 1/h}
  single:
    message: Charge
    consumer: {effect: transactional, max_concurrency: 1}
  products:
    message: Product
    consumer:
      effect: transactional
      newest_wins: {by: [product], version: version}
  patient:
    message: Charge
    consumer: {effect: transactional, timeout: 10m}
  calls:
    message: Charge
    consumer: {effect: external, in_doubt: hold, timeout: 10m}
  bulk:
    message: Charge
    consumer: {effect: transactional, batch: true, max_batch_size: 100}
  catalog:
    message: Product
    consumer:
      effect: transactional
      batch: true
      newest_wins: {by: [product], version: version}
  yearly:
    message: YearEnd
    schedule: {cron: '0 3 1 7 *', time_zone: Asia/Tokyo, field: at}
    consumer: {effect: transactional}
  invoices:
    topic: sales
    consumer: {effect: transactional}
  parcels:
    topic: sales
    consumer: {effect: transactional}
  ledger:
    topic: steps
    order_by: [order_id]
    consumer: {effect: transactional}
