# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

messages:
  PageViewed:
    key: [view_id]
    fields:
      view_id: int64
      path: string

queues:
  views:
    message: PageViewed
    consumer:
      effect: transactional
      batch: true
      max_batch_size: 1000  # With batch, the default is 100.
