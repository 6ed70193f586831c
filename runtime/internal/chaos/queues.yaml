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

queues:
  charges:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  grouped:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50, group_commit: true}
  fragile:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  fragile-grouped:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50, group_commit: true}
  refunds:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  emails:
    message: Order
    consumer: {effect: external}
  payouts:
    message: Order
    consumer: {effect: external, in_doubt: hold}
