version: 1
package: chaos

defaults:
  # A kill that finds a message running alone looks like that message's fault, and costs it three attempts.
  # Some orders fail once as well, so with fewer retries a correct runtime would fail the run by chance.
  max_retries: 4
  backoff: {initial: 20ms, max: 200ms}

messages:
  Order:
    key: [id]
    fields:
      id: int64
      kills: bool # its handler ends the process
      padding: string
  Entry:
    key: [id]
    fields:
      id: int64 # the order
      account: string

topics:
  entries:
    message: Entry

queues:
  charges:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  grouped:
    message: Order
    consumer: {effect: transactional, max_batch_size: 1000, group_commit: true}
  batched:
    message: Order
    consumer: {effect: transactional, max_batch_size: 1000, batch: true}
  fragile:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  fragile-grouped:
    message: Order
    consumer: {effect: transactional, max_batch_size: 1000, group_commit: true}
  fragile-batched:
    message: Order
    consumer: {effect: transactional, max_batch_size: 1000, batch: true}
  refunds:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  emails:
    message: Order
    consumer: {effect: external}
  payouts:
    message: Order
    consumer: {effect: external, in_doubt: hold}
  audit:
    topic: entries
    consumer: {effect: transactional, max_batch_size: 50}
  # An ordered queue has few messages due at a time, so kills find one alone more often, and it needs more retries.
  ledger:
    topic: entries
    order_by: [account]
    consumer: {effect: transactional, max_batch_size: 50, max_retries: 12, after_dead_letter: continue}
  ledger-grouped:
    topic: entries
    order_by: [account]
    consumer:
      {effect: transactional, max_batch_size: 50, max_retries: 12, after_dead_letter: continue, group_commit: true}
