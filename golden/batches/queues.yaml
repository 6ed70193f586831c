# Batch handlers: on a plain queue, on a tagged and ordered subscriber, and beside names and defaults that are close.
version: 1
package: batches
defaults: {batch: true, retry_delay: 10ms}

messages:
  PageViewed:
    key: [view_id]
    fields: {view_id: int64, path: string}
  PageViewedBatch:                           # its method has the name of the one for a batch of PageViewed
    key: [upload_id]
    fields: {upload_id: int64}
  Deposited:
    key: [entry]
    fields: {entry: int64, account: string}
  Withdrawn:
    key: [entry]
    fields: {entry: int64, account: string}

topics:
  entries:
    discriminator: type
    messages: {in: Deposited, out: Withdrawn}

queues:
  views:
    message: PageViewed
    consumer: {effect: transactional, max_batch_size: 1000}
  uploads:
    message: PageViewedBatch
    consumer: {effect: transactional, group_commit: true, max_batch_size: 500}
  ledger:
    topic: entries
    order_by: [account]
    consumer: {effect: transactional}
  receipts:
    topic: entries
    only: [in]
    consumer: {effect: external}
  archive:
    topic: entries
