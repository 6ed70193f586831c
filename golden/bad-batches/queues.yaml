version: 1
defaults: {max_batch_size: 200}
messages:
  M: {key: id, fields: {id: int64}}
  MBatch: {key: id, fields: {id: int64}}
queues:
  external: {message: M, consumer: {effect: external, batch: true, max_batch_size: 10}}
  both: {message: M, consumer: {effect: transactional, batch: true, group_commit: true}}
  large: {message: M, consumer: {effect: transactional, max_batch_size: 101}}
  large-external: {message: M, consumer: {effect: external, max_batch_size: 101}}
  large-by-default: {message: M, consumer: {effect: transactional}}
  too-large: {message: M, consumer: {effect: transactional, batch: true, max_batch_size: 1001}}
  size: {message: M, consumer: {effect: transactional, batch: 500}}
  misplaced: {message: M, batch: true}
  misspelled: {message: M, consumer: {effect: transactional, batching: true, max_batch_size: 10}}
  names: {discriminator: type, messages: {a: M, b: MBatch}, consumer: {effect: transactional, batch: true}}
