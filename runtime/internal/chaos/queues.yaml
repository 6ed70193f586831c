version: 1
package: chaos

defaults:
  max_retries: 30 # so that a crash's neighbours still run, and no dead letter excuses a loss
  backoff: {initial: 20ms, max: 200ms}

messages:
  Order:
    key: [id]
    fields:
      id: int64

queues:
  charges:
    message: Order
    consumer: {effect: transactional, max_batch_size: 50}
  grouped:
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
